// The tables and the controls. Users' text only ever goes into textContent.

const PAGE_ROWS = 50;
const HINT = "Drag across the plot to zoom; double-click for the whole log. Choose a stop to see why it happened.";
const $ = (id) => document.getElementById(id);
const plot = $("plot");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function chip(reason) {
  const made = element("span", reason);
  made.className = "chip";
  made.style.setProperty("--colour", COLOURS[reason]);
  return made;
}

const tableRow = (...cells) => element("tr", ...cells.map((cell) => element("td", ...[cell].flat())));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A stretch has one reason. A stop runs from a STOP to the next GO, and keeps the first cause given for each reason.
 *  The wait at the start of a run and the shutdown at its end are listed, but not counted as stops. */
for (const zone of DATA.zones) {
  zone.stretches = zone.stretches.map(([from, reason, cause], i, all) => ({
    from, to: all[i + 1]?.[0] ?? END, reason, cause,
  }));
  zone.stops = [];
  zone.seconds = new Map();
  zone.count = 0;
  let [stop, went] = [null, false];
  for (const { from, to, reason, cause } of zone.stretches) {
    zone.seconds.set(reason, (zone.seconds.get(reason) ?? 0) + to - from);
    if (reason === "clear" || reason === GAP) {
      [stop, went] = [null, reason !== GAP];
      continue;
    }
    if (!stop) {
      const name = !went ? "Start" : reason === "shutdown" ? "End" : `Stop ${++zone.count}`;
      zone.stops.push((stop = { name, from, causes: new Map() }));
    }
    if (!stop.causes.has(reason)) stop.causes.set(reason, DATA.causes[cause]);
    stop.to = to;
  }
  zone.reasons = DATA.reasons.filter((reason) => zone.seconds.has(reason));
}

let zone, chosen, listPage;
let range = null;
const matching = () => zone.stops.filter((stop) => !$("reason").value || stop.causes.has($("reason").value));

/** The first cause, and those of any guards that joined in. */
function causeText(stop) {
  const causes = [...stop.causes].filter(([reason], i) => !i || !["blocked", "unsure"].includes(reason));
  return causes.map(([, cause]) => cause).join(". Then: ");
}

function show(from, to) {
  range = [from, Math.max(to, from + 0.01)];
  return draw(plot, zone, ...range, $("near").checked);
}

function showWhole() {
  const margin = (END - START) * 0.005 || 0.5;
  choose(null);
  return show(START - margin, END + margin);
}

function choose(stop) {
  chosen = stop;
  $("why").className = stop ? "" : "quiet";
  if (stop) {
    const head = `${stop.name} at ${timeText(stop.from)}, for ${lengthText(stop.to - stop.from)}: `;
    $("why").replaceChildren(element("b", head), ...[...stop.causes.keys()].map(chip), element("br"), causeText(stop));
    listPage = Math.max(Math.floor(matching().indexOf(stop) / PAGE_ROWS), 0);
  } else {
    $("why").replaceChildren(HINT);
  }
  listStops();
}

function zoomTo(stop) {
  choose(stop);
  show(stop.from - 2, Math.min(stop.to, stop.from + 8) + 2);
}

function step(forwards) {
  const whole = range[0] < START && range[1] > END;
  const at = chosen?.from ?? (whole ? range[forwards ? 0 : 1] : (range[0] + range[1]) / 2);
  const stop = forwards ? matching().find((each) => each.from > at) : matching().findLast((each) => each.from < at);
  if (stop) zoomTo(stop);
}

function listStops() {
  const stops = matching();
  const first = listPage * PAGE_ROWS;
  const rows = stops.slice(first, first + PAGE_ROWS).map((stop) => {
    const reasons = [...stop.causes.keys()].map(chip);
    const row = tableRow(stop.name, timeText(stop.from), lengthText(stop.to - stop.from), reasons, causeText(stop));
    row.classList.toggle("chosen", stop === chosen);
    row.onclick = () => {
      zoomTo(stop);
      $("controls").scrollIntoView();
    };
    return row;
  });
  $("stops").tBodies[0].replaceChildren(...rows);
  $("listed").textContent = rows.length ? `${first + 1} to ${first + rows.length} of ${stops.length}` : "None";
  $("earlier").disabled = !first;
  $("later").disabled = first + PAGE_ROWS >= stops.length;
}

function openZone() {
  zone = DATA.zones[$("zone").selectedIndex];
  listPage = 0;
  const reasons = zone.reasons.filter((reason) => reason !== GAP);
  const logged = END - START - (zone.seconds.get(GAP) ?? 0);
  const share = (seconds) => `${(logged ? (100 * seconds) / logged : 0).toFixed(1)}%`;
  const stopped = reasons.reduce((sum, reason) => sum + zone.seconds.get(reason), 0);
  $("summary").textContent =
    `${counted(DATA.readings, "reading")} in ${lengthText(logged)}, ` +
    `from ${timeText(START, true)} to ${timeText(END)}. Zone ${zone.name} had ${counted(zone.count, "stop")}, ` +
    `and was at STOP for ${lengthText(stopped)} (${share(stopped)}).`;
  const rows = reasons.map((reason) => {
    const [count, seconds] = [zone.stops.filter((stop) => stop.causes.has(reason)).length, zone.seconds.get(reason)];
    return tableRow(chip(reason), count.toLocaleString("en"), lengthText(seconds), share(seconds));
  });
  $("reasons").tBodies[0].replaceChildren(...rows);
  $("reason").replaceChildren(new Option("Any reason", ""), ...reasons.map((reason) => new Option(reason)));
  choose(null);
  return range ? show(...range) : showWhole();
}

$("zone").append(...DATA.zones.map((each) => new Option(`${each.name} (${counted(each.count, "stop")})`)));
$("zone").hidden = DATA.zones.length === 1;
$("thinned").hidden = !DATA.thinned;
$("time").placeholder = HAS_CLOCK ? timeText((START + END) / 2).slice(0, -7) : "seconds";
$("zone").onchange = openZone;
$("previous").onclick = () => step(false);
$("next").onclick = () => step(true);
$("whole").onclick = showWhole;
$("near").onchange = () => show(...range);
for (const [id, turn] of [["earlier", () => listPage - 1], ["later", () => listPage + 1], ["reason", () => 0]]) {
  $(id)[id === "reason" ? "onchange" : "onclick"] = () => {
    listPage = turn();
    listStops();
  };
}
$("find").onsubmit = (event) => {
  event.preventDefault();
  const found = findTime($("time").value);
  if (!found) {
    $("why").replaceChildren(`The log has no time like that. It runs from ${timeText(START)} to ${timeText(END)}.`);
    return;
  }
  choose(matching().find((stop) => stop.to >= found[0] && stop.from <= found[1]) ?? null);
  show(...found);
};

openZone().then(() => {
  plot.on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) showWhole();
    else if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) show(...plot.layout.xaxis.range);
  });
  plot.on("plotly_click", ({ points: [{ x }] }) => {
    const slack = (range[1] - range[0]) / 200;
    const stop = zone.stops.find((each) => each.from - slack <= x && x <= each.to + slack);
    if (stop) choose(stop);
  });
  plot.dataset.ready = "true";
});
