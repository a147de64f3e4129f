// The words and the tables. Users' text only ever goes into text nodes.

const $ = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function chip(reason, sensor) {
  const made = element("span", sensor ? `${reason} (${sensor})` : reason);
  made.className = "chip";
  made.style.setProperty("--colour", COLOURS[reason]);
  return made;
}

const tableRow = (...cells) => element("tr", ...cells.map((cell) => element("td", ...[cell].flat())));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const chipsOf = (stop) => [...stop.causes].map(([reason, { sensor }]) => chip(reason, sensor));

/** The first cause, and those of any guards that joined in. */
function causeText(stop) {
  const causes = [...stop.causes].filter(([reason], i) => !i || !["blocked", "unsure", FALSE_STOP].includes(reason));
  return causes.map(([, { cause }]) => cause).join(". Then: ");
}

function stopRow(stop, onChoose) {
  const button = element("button", stop.name); // for the keyboard: its click reaches the row
  const row = tableRow(button, timeText(stop.from), lengthText(stop.to - stop.from), chipsOf(stop), causeText(stop));
  row.onclick = onChoose;
  return row;
}

function describeLog() {
  const logged = END - START - (DATA.zones[0].seconds.get(GAP) ?? 0);
  const share = (seconds) => `${(logged ? (100 * seconds) / logged : 0).toFixed(1)}%`;
  const timeZone = DATA.time_zones.length ? ` (${DATA.time_zones.join(", then ")})` : "";
  let summary = `${counted(DATA.readings, "reading")} in ${lengthText(logged)}, `;
  summary += `from ${timeText(START, true)} to ${timeText(END)}${timeZone}.`;
  for (const zone of DATA.zones) {
    let stopped = 0;
    for (const reason of zone.reasons.filter((each) => each !== GAP)) {
      const [count, seconds] = [zone.stops.filter((stop) => stop.causes.has(reason)).length, zone.seconds.get(reason)];
      const figures = [count.toLocaleString("en"), lengthText(seconds), share(seconds)];
      $("reasons").tBodies[0].append(tableRow(zone.name, chip(reason), ...figures));
      stopped += seconds;
    }
    summary += ` Zone ${zone.name} had ${counted(zone.count, "stop")}, `;
    summary += `and was at STOP for ${lengthText(stopped)} (${share(stopped)}).`;
  }
  $("summary").textContent = summary;

  const met = DATA.zones.flatMap((zone) => [...zone.reasons, zone.false_stops.length && FALSE_STOP]).concat(DATA.cuts);
  for (const [name, [, meaning]] of Object.entries(KEY)) {
    if (met.includes(name)) $("key").append(element("li", chip(name), meaning));
  }
  for (const [name, scores] of DATA.scores) {
    const blind = `${Math.round(scores.blind_ms_per_hazard)} ms a hazard (${counted(scores.hazards, "hazard")})`;
    const stops = `${scores.false_stops} (${scores.false_stops_per_hour.toFixed(1)} an hour)`;
    const clear = `${(100 * scores.stopped_clear_share).toFixed(2)}% of ${lengthText(scores.clear_s)}`;
    $("scores").tBodies[0].append(tableRow(name, blind, stops, clear));
  }
  $("truth").hidden = !DATA.scores.length;
  $("thinned").hidden = !DATA.thinned && !DATA.film.thinned;
}
