// Draws one zone between two times. Every zoom picks its own points, a few for each pixel.

const WIDE = { l: 110, r: 150, t: 28, b: 44 };
const NARROW = { l: 72, r: 4, t: 4, b: 36 }; // legends then lie above their panels
const NARROW_PX = 640;
const PANEL_GAP = 16;
const MAX_HOLE_PX = 12; // no line crosses a wider hole, since it would show values that never were

const unpacked = new Map();

/** A series as typed arrays: the times, then each column. `times.skips` tells which rows thinning left a hole after. */
function columns(packed) {
  if (!unpacked.has(packed)) {
    const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;
    const arrays = packed.slice(0, -1).map((text, i) => new (i ? Float32Array : Float64Array)(bytes(text)));
    arrays[0].skips = new Uint8Array(bytes(packed.at(-1)));
    unpacked.set(packed, arrays);
  }
  return unpacked.get(packed);
}

/** The rows to draw: of each two pixels the first, the last, and each column's extremes among `wanted` values. */
function pick(view, times, values, wanted = Number.isFinite) {
  const first = Math.max(bisect(times.length, (i) => times[i] >= view.from) - 1, 0);
  const last = Math.min(bisect(times.length, (i) => times[i] > view.to) + 1, times.length);
  const rows = new Set();
  for (let start = first, end; start < last; start = end) {
    for (end = start + 1; end < last && times[end] < times[start] + 2 * view.pixel; ) end++;
    rows.add(start).add(end - 1);
    for (const column of values) {
      let [least, most] = [-1, -1];
      for (let row = start; row < end; row++) {
        if (!wanted(column[row])) continue;
        if (least < 0 || column[row] < column[least]) least = row;
        if (most < 0 || column[row] > column[most]) most = row;
      }
      if (least >= 0) rows.add(least).add(most);
    }
  }
  return [...rows].sort((a, b) => a - b);
}

const holeAfter = (view, times, row) => times.skips[row] && times[row + 1] - times[row] > MAX_HOLE_PX * view.pixel;
const broken = (view, times, rows) => rows.flatMap((row) => (holeAfter(view, times, row) ? [row, null] : row));

function trace(name, times, values, rows, unit, style) {
  return {
    name,
    x: rows.map((row) => times[row] ?? null),
    y: rows.map((row) => (Number.isFinite(values[row]) ? values[row] : null)),
    text: rows.map((row) => (row === null ? "" : timeText(times[row]))),
    hovertemplate: `%{y:.3f}${unit} at %{text}<extra>%{fullData.name}</extra>`,
    ...style,
  };
}

const dots = (color, size) => ({ mode: "markers", marker: { color, size, opacity: 0.8 } });
const line = (color, width, more) => ({ mode: "lines", line: { color, width, shape: "hv", simplify: false, ...more } });
const curve = (view, name, times, values, unit, style) =>
  trace(name, times, values, broken(view, times, pick(view, times, [values])), unit, style);

/** For each reason, its stretches in view: none narrower than `pixels`, and those that then touch joined. */
function spans(zone, view, pixels) {
  const byReason = new Map(zone.reasons.map((reason) => [reason, []]));
  const all = zone.stretches;
  for (let i = bisect(all.length, (k) => all[k].to >= view.from); i < all.length && all[i].from <= view.to; i++) {
    const found = byReason.get(all[i].reason);
    if (!found) continue;
    const grow = Math.max(pixels * view.pixel - (all[i].to - all[i].from), 0) / 2;
    const [from, to] = [Math.max(all[i].from - grow, view.from), Math.min(all[i].to + grow, view.to)];
    if (found.at(-1)?.[1] >= from) found.at(-1)[1] = Math.max(to, found.at(-1)[1]);
    else found.push([from, to]);
  }
  return byReason;
}

/** The height of a legend that lies flat. Plotly gives each entry the width of the widest, once they need two rows. */
function legendHeight(panel, width) {
  const widths = panel.traces.filter((each) => each.showlegend !== false).map((each) => 46 + 5.6 * each.name.length);
  if (!widths.length) return 0;
  const fits = widths.reduce((sum, each) => sum + each) < width;
  return 6 + 19 * (fits ? 1 : Math.ceil(widths.length / Math.max(Math.floor(width / Math.max(...widths)), 1)));
}

/** Returns the view: where the axis lies on the page, its ticks, and the panels with their tops. */
function draw(plot, zone, from, to, near) {
  const narrow = plot.clientWidth < NARROW_PX;
  const margin = narrow ? NARROW : WIDE;
  const width = Math.max(plot.clientWidth - margin.l - margin.r, 100);
  const view = { from, to, near, width, left: margin.l, pixel: (to - from) / width };
  view.ticks = ticks(from, to, width / (narrow ? 80 : 110));
  view.panels = panels(zone, view);
  let height = -PANEL_GAP;
  for (const panel of view.panels) {
    panel.top = margin.t + height + PANEL_GAP + (narrow ? legendHeight(panel, width) : 0);
    height = panel.top - margin.t + panel.height;
  }
  const shapes = [...spans(zone, view, 1)].filter(([, found]) => found.length).map(([reason, found]) => ({
    type: "path", xref: "x", yref: "paper", layer: "below", fillcolor: COLOURS[reason], opacity: 0.14,
    line: { width: 0 }, path: found.map(([left, right]) => `M${left},0V1H${right}V0Z`).join(""),
  }));
  const layout = {
    width: plot.clientWidth, height: height + margin.t + margin.b, margin: { ...margin, autoexpand: false },
    font: { family: "system-ui, sans-serif", size: narrow ? 10 : 12, color: "#1c2430" },
    plot_bgcolor: "rgba(0, 0, 0, 0)", hovermode: "closest", showlegend: true, dragmode: !TOUCH && "zoom",
    xaxis: { range: [from, to], anchor: "free", position: 0, zeroline: false, ...view.ticks }, shapes, annotations: [],
  };
  const data = view.panels.flatMap((panel, index) => {
    const id = index ? index + 1 : "";
    const domain = [panel.height, 0].map((down) => Math.max(1 - (panel.top - margin.t + down) / height, 0));
    layout[`yaxis${id}`] = { domain, fixedrange: true, zeroline: false, linecolor: "#b8c0cc", ...panel.axis };
    const place = narrow
      ? { x: 0, yanchor: "bottom", orientation: "h", bgcolor: "rgba(0, 0, 0, 0)" }
      : { x: 1.005, yanchor: "top", maxheight: panel.height + 12 };
    layout[`legend${id}`] = { y: domain[1], traceorder: "normal", ...place };
    if (panel.title) {
      layout.annotations.push({
        text: panel.title, textangle: -90, showarrow: false, xref: "paper", yref: "paper",
        x: 0, xshift: narrow ? -52 : -62, xanchor: "center", y: (domain[0] + domain[1]) / 2, yanchor: "middle",
      });
    }
    return panel.traces.map((each) => ({ ...each, yaxis: `y${id}`, legend: `legend${id}` }));
  });
  for (const each of data) {
    each.visible = plot.data?.find((old) => old.yaxis === each.yaxis && old.name === each.name)?.visible ?? true;
  }
  plot.style.height = `${layout.height}px`;
  const config = { ...PLOT_CONFIG, responsive: false, doubleClick: "autosize", displayModeBar: !narrow && "hover" };
  config.modeBarButtonsToRemove = [...config.modeBarButtonsToRemove, "resetScale2d"];
  view.drawn = Plotly.react(plot, data, layout, config);
  return view;
}
