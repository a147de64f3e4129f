// The panels of the plot. Each has a height, an axis and traces, and is left out if it has no traces.

const PALETTE = ["#2f6fce", "#16a34a", "#c2569b", "#0891b2", "#a16207", "#7c3aed", "#64748b", "#65a30d"];
const PASTELS = ["#b7cfe0", "#e9cf8e", "#bfa8d6", "#a5cfa8", "#e5a99b", "#8fa3b8", "#d6d9a0", "#d9b8cb"];
const CODES = { "no target": (v) => v === Infinity, "too close": (v) => v === -Infinity, invalid: Number.isNaN };
const MIN_STOP_PX = 3;
const coloured = [];

/** A sensor's or detector's colour, the same wherever it is drawn. */
function colour(name) {
  if (!coloured.includes(name)) coloured.push(name);
  return PALETTE[coloured.indexOf(name) % PALETTE.length];
}

const lanes = (names) => ({
  tickvals: names.map((_, i) => i), ticktext: names, range: [names.length - 0.4, -0.6], showgrid: false,
});

const bars = (name, color, found, lane) => ({
  name, showlegend: false, hoverinfo: "name", ...line(color, 11),
  x: found.flatMap(([from, to]) => [from, to, null]),
  y: found.flatMap(() => [lane, lane, null]),
});

/** A lane for each zone, so that all are seen at once. */
function zonesPanel(chosen, view) {
  const zones = DATA.zones.length > 1 ? DATA.zones : [];
  const traces = zones.flatMap((zone, lane) =>
    [...spans(zone, view, MIN_STOP_PX)].map(([reason, found]) => bars(reason, COLOURS[reason], found, lane)),
  );
  const names = zones.map((zone) => (zone === chosen ? `<b>${zone.name}</b>` : zone.name));
  return { height: 6 + 18 * zones.length, axis: lanes(names), traces, zones };
}

function stopsPanel(zone, view) {
  const traces = [...spans(zone, view, MIN_STOP_PX)].map(([reason, found], lane) =>
    bars(reason, COLOURS[reason], found, lane),
  );
  const names = [...zone.reasons];
  if (zone.false_stops.length) {
    const x = zone.false_stops.filter((at) => view.from <= at && at <= view.to);
    traces.push({
      name: FALSE_STOP, showlegend: false, hoverinfo: "name", x, y: x.map(() => names.length),
      mode: "markers", marker: { symbol: "x", size: 9, color: COLOURS[FALSE_STOP] },
    });
    names.push(FALSE_STOP);
  }
  return { height: 6 + 16 * names.length, axis: lanes(names), traces };
}

/** A lane for each thing that cut a command. */
function cutsPanel(view) {
  const [times, , , cuts] = columns(DATA.commands);
  const causes = DATA.cuts.slice(1);
  const traces = causes.map((cause, lane) => {
    const is = (cut) => cut === lane + 1;
    const rows = pick(view, times, [cuts], is).filter((row) => is(cuts[row]));
    return {
      name: `cut: ${cause}`, showlegend: false, hoverinfo: "name", ...dots(COLOURS[cause] ?? "#566070", 6),
      x: rows.map((row) => times[row]), y: rows.map(() => lane),
    };
  });
  return { height: 6 + 16 * causes.length, axis: lanes(causes.map((cause) => `cut: ${cause}`)), traces };
}

function speedPanel(view) {
  const [[commanded, wanted, allowed], speed] = [columns(DATA.commands), columns(DATA.speed)];
  const curves = [
    ["wanted", commanded, wanted, line(COLOURS.wanted, 4)],
    ["allowed", commanded, allowed, line(COLOURS.allowed, 1.8)],
    ["speed", ...speed, line("#111827", 1.2)],
  ].filter(([, , values]) => values.some(Number.isFinite));
  const traces = curves.map(([name, times, values, style]) => curve(view, name, times, values, " m/s", style));
  return { height: 90, title: "speed<br>(m/s)", axis: { rangemode: "tozero" }, traces };
}

function distancePanel(zone, view) {
  const [times, estimate, stop] = columns(zone.decisions);
  const size = view.to - view.from < 30 ? 6 : 3.5;
  const traces = [
    ...zone.readings.map(([name, packed]) => curve(view, name, ...columns(packed), " m", dots(colour(name), size))),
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
        ...trace(name, times, values, rows, "", dots(colour(name), 5)), showlegend: false,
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
  const scores = zone.scores.map(([name, packed]) => curve(view, name, ...columns(packed), "", dots(colour(name), 4)));
  return [
    zonesPanel(zone, view),
    stopsPanel(zone, view),
    cutsPanel(view),
    speedPanel(view),
    distancePanel(zone, view),
    codesPanel(zone, view),
    intervalPanel(zone, view),
    { height: 80, title: "detector<br>score", axis: {}, traces: scores },
    ...zone.fits.map((fit) => fitPanel(fit, view)),
  ].filter((panel) => panel.traces.length);
}
