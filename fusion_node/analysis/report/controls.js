// What is shown (a zone, a span of time, a stop and a moment), and the controls that change it.

const PAGE_ROWS = 50;
const MARGIN_S = 3; // around a typed time
const HINT = "Choose a stop in the plot or the table to see its cause. To zoom, use + and −, or drag a mouse.";
const plot = $("plot");

let zone, view, chosen, listPage, playing;
let moment = FRAMES[0]?.at ?? START;
const matching = () => zone.stops.filter((stop) => !$("reason").value || stop.causes.has($("reason").value));
const leftOf = (at) => `${view.left + (at - view.from) / view.pixel}px`;

function show(from, to) {
  view = draw(plot, zone, from, Math.max(to, from + 0.01), $("near").checked);
  $("ruler").replaceChildren(...view.ticks.tickvals.map((at, i) => {
    const made = element("span", view.ticks.ticktext[i].split("<br>")[0]);
    made.style.left = leftOf(at);
    return made;
  }));
  goTo(moment);
}

function showWhole() {
  const margin = (END - START) * 0.005 || 0.5;
  choose(null);
  show(START - margin, END + margin);
}

function zoomBy(factor) {
  const half = (factor * (view.to - view.from)) / 2;
  const centre = view.from <= moment && moment <= view.to ? moment : (view.from + view.to) / 2;
  if (2 * half > END - START) showWhole();
  else show(centre - half, centre + half);
}

function goTo(at) {
  moment = Math.min(Math.max(at, START), END);
  $("cursor").style.left = leftOf(moment);
  $("cursor").hidden = moment < view.from || moment > view.to;
  if (!FRAMES.length) return;
  $("moment").value = frameIndex(moment);
  drawAbove(moment, Number($("across").value));
}

/** `goTo`, with the plot following. */
function follow(at) {
  goTo(at);
  const half = (view.to - view.from) / 2;
  if ($("cursor").hidden) show(moment - half, moment + half);
}

function play(on) {
  clearInterval(playing);
  const next = () => (frameIndex(moment) + 1 < FRAMES.length ? follow(FRAMES[frameIndex(moment) + 1].at) : play(false));
  playing = on ? setInterval(next, 100) : null;
  $("play").textContent = on ? "Pause" : "Play";
}

function choose(stop) {
  chosen = stop;
  $("why").className = stop ? "" : "quiet";
  if (stop) {
    const head = `${stop.name} at ${timeText(stop.from)}, for ${lengthText(stop.to - stop.from)}: `;
    $("why").replaceChildren(element("b", head), ...chipsOf(stop), element("br"), causeText(stop));
    listPage = Math.max(Math.floor(matching().indexOf(stop) / PAGE_ROWS), 0);
  } else {
    $("why").replaceChildren(HINT);
  }
  listStops();
}

function zoomTo(stop) {
  choose(stop);
  const shot = FRAMES[bisect(FRAMES.length, (i) => FRAMES[i].at >= stop.from)]?.at; // the first scene that shows it
  moment = shot - stop.from < 0.5 ? shot : stop.from;
  show(stop.from - 2, Math.min(stop.to, stop.from + 8) + 2);
}

function step(forwards) {
  const whole = view.from < START && view.to > END;
  const at = chosen?.from ?? (whole ? view[forwards ? "from" : "to"] : (view.from + view.to) / 2);
  const stop = forwards ? matching().find((each) => each.from > at) : matching().findLast((each) => each.from < at);
  if (stop) zoomTo(stop);
}

function listStops() {
  const stops = matching();
  const first = listPage * PAGE_ROWS;
  const rows = stops.slice(first, first + PAGE_ROWS).map((stop) => {
    const row = stopRow(stop, () => {
      zoomTo(stop);
      $("stops").querySelector(".chosen button").focus({ preventScroll: true }); // the rows were made anew
      $("controls").scrollIntoView();
    });
    row.classList.toggle("chosen", stop === chosen);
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
  const reasons = [...zone.reasons.filter((each) => each !== GAP), ...(zone.false_stops.length ? [FALSE_STOP] : [])];
  $("reason").replaceChildren(new Option("Any reason", ""), ...reasons.map((reason) => new Option(reason)));
  $("listing").textContent = DATA.zones.length > 1 ? `Stops of zone ${zone.name}` : "Stops";
  choose(null);
  if (view) show(view.from, view.to);
  else showWhole();
}

/** A click chooses the moment, any stop there, and in a zone's lane that zone. */
function clickAt(x, y) {
  if (x < view.left || x > view.left + view.width) return;
  const at = view.from + (x - view.left) * view.pixel;
  const { zones, top, height } = view.panels[0];
  const lane = Math.floor(((y - top) / height) * zones?.length);
  if (zones?.[lane] && zones[lane] !== zone) {
    $("zone").selectedIndex = lane;
    openZone();
  }
  choose(nearestStop(zone.stops, at, at, 6 * view.pixel));
  goTo(at);
}

describeLog();
$("above").hidden = !FRAMES.length;
$("moment").max = FRAMES.length - 1;
for (const kind of new Set([DATA.film.world ?? [], FRAMES[0]?.moving ?? []].flat().map(([each]) => each))) {
  $("above").querySelector(`[data-kind=${kind}]`).hidden = false;
}
$("zone").append(...DATA.zones.map((each) => new Option(`${each.name} (${counted(each.count, "stop")})`)));
$("zone").hidden = DATA.zones.length === 1;
$("time").placeholder = HAS_CLOCK ? timeText((START + END) / 2).slice(0, -7) : "seconds";
$("zone").onchange = openZone;
$("previous").onclick = () => step(false);
$("next").onclick = () => step(true);
$("whole").onclick = showWhole;
$("closer").onclick = () => zoomBy(1 / 3);
$("wider").onclick = () => zoomBy(3);
$("near").onchange = () => show(view.from, view.to);
$("moment").oninput = () => follow(FRAMES[$("moment").value].at);
$("across").onchange = () => goTo(moment);
$("play").onclick = () => play(!playing);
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
  const [from, to] = found;
  const margin = to - from > MARGIN_S ? 0 : MARGIN_S;
  choose(nearestStop(matching(), from, to, margin));
  moment = from;
  show(from - margin, to + margin);
};

openZone();
view.drawn.then(() => {
  plot.on("plotly_relayout", (change) => {
    if (change["xaxis.autorange"]) showWhole();
    else if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) show(...plot.layout.xaxis.range);
  });
  plot.addEventListener("click", ({ clientX, clientY, target }) => {
    const box = plot.getBoundingClientRect();
    if (!target.closest(".modebar, [class^=legend]")) clickAt(clientX - box.left, clientY - box.top);
  });
  new ResizeObserver(() => plot.clientWidth !== plot.layout.width && show(view.from, view.to)).observe(plot.parentNode);
  plot.dataset.ready = "true";
});
