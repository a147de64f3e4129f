// Draws one zone between two times. Every zoom picks its own points, a few for each pixel.

const GAP = DATA.reasons.at(-1);
const COLOURS = {
  shutdown: "#4b5563", stale: "#8b5cf6", sensor_fault: "#d946ef", starting: "#38bdf8", blind: "#92400e",
  disagreement: "#0d9488", detected: "#2563eb", blocked: "#dc2626", unsure: "#f59e0b", [GAP]: "#9ca3af",
  cliff: "#4d7c0f", contact: "#be185d",
};
const PALETTE = ["#2f6fce", "#16a34a", "#c2569b", "#0891b2", "#a16207", "#7c3aed", "#64748b", "#65a30d"];
const PASTELS = ["#b7cfe0", "#e9cf8e", "#bfa8d6", "#a5cfa8", "#e5a99b", "#8fa3b8", "#d6d9a0", "#d9b8cb"];
const CODES = { "no target": (v) => v === Infinity, "too close": (v) => v === -Infinity, invalid: Number.isNaN };
const MARGIN = { l: 110, r: 150, t: 28, b: 44 };
const PANEL_GAP = 16;
const MIN_STOP_PX = 3;
const MAX_HOLE_PX = 12; // no line crosses a wider hole, since it would show values that never were

const colour = (index) => PALETTE[index % PALETTE.length];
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

const lanes = (names) => ({
  tickvals: names.map((_, i) => i), ticktext: names, range: [names.length - 0.4, -0.6], showgrid: false,
});

function stopsPanel(zone, view) {
  const traces = [...spans(zone, view, MIN_STOP_PX)].map(([reason, found], lane) => ({
    name: reason, showlegend: false, hoverinfo: "name", ...line(COLOURS[reason], 11),
    x: found.flatMap(([from, to]) => [from, to, null]),
    y: found.flatMap(() => [lane, lane, null]),
  }));
  return { height: 6 + 16 * zone.reasons.length, axis: lanes(zone.reasons), traces };
}

function distancePanel(zone, view) {
  const [times, estimate, stop] = columns(zone.decisions);
  const size = view.to - view.from < 30 ? 6 : 3.5;
  const traces = [
    ...zone.readings.map(([name, packed], i) => curve(view, name, ...columns(packed), " m", dots(colour(i), size))),
    curve(view, "estimate", times, estimate, " m", line("#111827", 1)),
    curve(view, "stop distance", times, stop, " m", line(COLOURS.blocked, 1.5)),
  ];
  if (columns(zone.truth)[0].length) {
    traces.unshift(curve(view, "truth", ...columns(zone.truth), " m", line("#aab4c2", 4)));
  }
  const reach = 2.5 * traces.at(-1).y.reduce((most, value) => Math.max(most, value), 0);
  const holes = pick(view, times, []).filter((row) => holeAfter(view, times, row));
  if (holes.length) {
    traces.push({
      name: "thinned out", hoverinfo: "name", ...line("#c3cad4", 9),
      x: holes.flatMap((row) => [times[row], times[row + 1], null]),
      y: holes.flatMap(() => [0, 0, null]),
    });
  }
  const range = view.near ? { range: [0, reach] } : { rangemode: "tozero" };
  return { height: 300, title: "distance (m)", axis: range, traces };
}

function codesPanel(zone, view) {
  const occurs = ([, is]) => zone.readings.some(([, packed]) => columns(packed)[1].some(is));
  const kinds = Object.entries(CODES).filter(occurs);
  const traces = zone.readings.flatMap(([name, packed], i, all) => {
    const [times, values] = columns(packed);
    return kinds.map(([kind, is], lane) => {
      const rows = pick(view, times, [values], is).filter((row) => is(values[row]));
      return {
        ...trace(name, times, values, rows, "", dots(colour(i), 5)), showlegend: false,
        y: rows.map(() => lane + 0.6 * ((i + 0.5) / all.length - 0.5)),
        hovertemplate: `${kind} at %{text}<extra>%{fullData.name}</extra>`,
      };
    });
  });
  return { height: 6 + 18 * kinds.length, axis: lanes(kinds.map(([kind]) => kind)), traces };
}

function intervalPanel(zone, view) {
  const [times, , , lower, upper] = columns(zone.decisions);
  const rows = broken(view, times, pick(view, times, [lower, upper]));
  const pieces = [[]];
  rows.forEach((row, i) => (upper[row] >= 0 ? pieces.at(-1).push([row, rows[i + 1] ?? row]) : pieces.push([])));
  const edge = (piece, values) =>
    piece.flatMap(([row, next]) => [[times[row], values[row]], [times[next], values[row]]]);
  const outline = pieces.flatMap((piece) => [...edge(piece, upper), ...edge(piece, lower).reverse(), [null, null]]);
  const traces = [
    {
      name: "interval", x: outline.map(([x]) => x), y: outline.map(([, y]) => y), hoverinfo: "skip",
      mode: "none", fill: "toself", fillcolor: "rgba(47, 111, 206, 0.35)",
    },
    trace("p_upper", times, upper, rows, "", line("#1d4f9c", 1.3)),
    trace("p_lower", times, lower, rows, "", line("#7ba7e8", 1)),
    {
      name: "stop_risk", x: [view.from, view.to], y: [zone.stop_risk, zone.stop_risk], hoverinfo: "skip",
      ...line(COLOURS.blocked, 1, { dash: "dash" }),
    },
  ];
  return { height: 130, title: "chance of<br>something close", axis: { range: [-0.04, 1.04] }, traces };
}

function fitPanel([[sensor, ...factories], packed], view) {
  const [times, fits, ...shares] = columns(packed);
  const rows = pick(view, times, []);
  const traces = factories.map((name, i) =>
    trace(name, times, shares[i], rows, "", {
      mode: "lines", stackgroup: sensor, line: { width: 0, shape: "hv" }, fillcolor: PASTELS[i % PASTELS.length],
    }),
  );
  const misfits = pick(view, times, [fits]).filter((row) => !fits[row]);
  if (misfits.length) traces.push(trace("none fits", times, fits, misfits, "", dots("#111827", 6)));
  return { height: 76, title: `fit of<br>${sensor}`, axis: { range: [-0.04, 1], tickvals: [0, 1] }, traces };
}

function panels(zone, view) {
  const scores = zone.scores.map(([name, packed], i) => curve(view, name, ...columns(packed), "", dots(colour(i), 4)));
  const speed = columns(DATA.speed);
  const speeds = speed[1].some(Number.isFinite) ? [curve(view, "speed", ...speed, " m/s", line("#111827", 1.2))] : [];
  return [
    stopsPanel(zone, view),
    distancePanel(zone, view),
    codesPanel(zone, view),
    intervalPanel(zone, view),
    { height: 80, title: "detector<br>score", axis: {}, traces: scores },
    { height: 80, title: "speed<br>(m/s)", axis: { rangemode: "tozero" }, traces: speeds },
    ...zone.fits.map((fit) => fitPanel(fit, view)),
  ].filter((panel) => panel.traces.length);
}

function draw(plot, zone, from, to, near) {
  const width = Math.max(plot.clientWidth - MARGIN.l - MARGIN.r, 100);
  const view = { from, to, near, pixel: (to - from) / width };
  const shown = panels(zone, view);
  const height = shown.reduce((sum, panel) => sum + panel.height + PANEL_GAP, -PANEL_GAP);
  const shapes = [...spans(zone, view, 1)].filter(([, found]) => found.length).map(([reason, found]) => ({
    type: "path", xref: "x", yref: "paper", layer: "below", fillcolor: COLOURS[reason], opacity: 0.14,
    line: { width: 0 }, path: found.map(([left, right]) => `M${left},0V1H${right}V0Z`).join(""),
  }));
  const layout = {
    height: height + MARGIN.t + MARGIN.b, margin: { ...MARGIN, autoexpand: false }, shapes, annotations: [],
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" }, plot_bgcolor: "rgba(0, 0, 0, 0)",
    hovermode: "closest", showlegend: true,
    xaxis: { range: [from, to], anchor: "free", position: 0, zeroline: false, ...ticks(from, to, width / 110) },
  };
  let top = height;
  const data = shown.flatMap((panel, index) => {
    const id = index ? index + 1 : "";
    const domain = [Math.max(top - panel.height, 0) / height, top / height];
    top -= panel.height + PANEL_GAP;
    layout[`yaxis${id}`] = { domain, fixedrange: true, zeroline: false, linecolor: "#b8c0cc", ...panel.axis };
    layout[`legend${id}`] = {
      x: 1.005, y: domain[1], yanchor: "top", maxheight: panel.height + 12, traceorder: "normal",
    };
    if (panel.title) {
      layout.annotations.push({
        text: panel.title, textangle: -90, showarrow: false, xref: "paper", yref: "paper",
        x: 0, xshift: -62, xanchor: "center", y: (domain[0] + domain[1]) / 2, yanchor: "middle",
      });
    }
    return panel.traces.map((each) => ({ ...each, yaxis: `y${id}`, legend: `legend${id}` }));
  });
  for (const each of data) {
    each.visible = plot.data?.find((old) => old.yaxis === each.yaxis && old.name === each.name)?.visible ?? true;
  }
  plot.style.height = `${layout.height}px`;
  const removed = [...PLOT_CONFIG.modeBarButtonsToRemove, "resetScale2d"];
  return Plotly.react(plot, data, layout, { ...PLOT_CONFIG, doubleClick: "autosize", modeBarButtonsToRemove: removed });
}
