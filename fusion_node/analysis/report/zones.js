// The reasons, and each zone's stops.

const GAP = DATA.reasons.at(-1);
const FALSE_STOP = "false stop";
const KEY = {
  shutdown: ["#4b5563", "The node was ending"],
  stale: ["#8b5cf6", "A sensor or detector fell silent"],
  sensor_fault: ["#d946ef", "A sensor gave nothing that can be believed"],
  contact: ["#be185d", "A bumper was pressed"],
  cliff: ["#312e81", "A cliff sensor saw no floor"],
  starting: ["#38bdf8", "The node was waiting for fresh readings"],
  blind: ["#92400e", "No echo showed that the way was free"],
  disagreement: ["#0d9488", "One sensor saw something close that another did not"],
  detected: ["#2563eb", "A detector did not rule out an obstacle"],
  blocked: ["#dc2626", "Something was close"],
  unsure: ["#f59e0b", "Something may have been close, or had not been seen to leave"],
  place: ["#9333ea", "Something seen earlier may still have been in the way"],
  unseen: ["#78716c", "No sensor had shown that it sees far enough that way"],
  top_speed: ["#94a3b8", "The command was over the top speed"],
  bad_command: ["#0f172a", "The command was not a finite number"],
  [FALSE_STOP]: ["#111827", "It stopped though the truth had nothing near"],
  [GAP]: ["#9ca3af", "A break between two runs"],
};
const COLOURS = { wanted: "#b8c0cc", allowed: "#16a34a" };
for (const [name, [color]] of Object.entries(KEY)) COLOURS[name] = color;

/** A stretch has one reason. A stop runs from a STOP to the next GO, and keeps the first stretch of each reason.
 *  The wait at the start of a run and the shutdown at its end are listed, but not counted as stops. */
for (const zone of DATA.zones) {
  zone.stretches = zone.stretches.map(([from, reason, sensor, cause], i, all) => ({
    from, to: all[i + 1]?.[0] ?? END, reason, sensor: DATA.words[sensor], cause: DATA.words[cause],
  }));
  zone.stops = [];
  zone.seconds = new Map();
  zone.count = 0;
  let [stop, went] = [null, false];
  for (const stretch of zone.stretches) {
    const { from, to, reason } = stretch;
    zone.seconds.set(reason, (zone.seconds.get(reason) ?? 0) + to - from);
    if (reason === "clear" || reason === GAP) {
      [stop, went] = [null, reason !== GAP];
      continue;
    }
    if (!stop) {
      const name = !went ? "Start" : reason === "shutdown" ? "End" : `Stop ${++zone.count}`;
      zone.stops.push((stop = { name, from, causes: new Map() }));
    }
    if (!stop.causes.has(reason)) stop.causes.set(reason, stretch);
    stop.to = to;
  }
  for (const at of zone.false_stops) nearestStop(zone.stops, at, at)?.causes.set(FALSE_STOP, {});
  zone.reasons = DATA.reasons.filter((reason) => zone.seconds.has(reason));
}

/** The first of `stops` that meets the times from one to the other, or else the nearest, if that is within `slack`. */
function nearestStop(stops, from, to, slack = Infinity) {
  const next = bisect(stops.length, (i) => stops[i].to > from);
  const off = (stop) => (stop ? Math.max(stop.from - to, from - stop.to, 0) : Infinity);
  const stop = off(stops[next - 1]) < off(stops[next]) ? stops[next - 1] : stops[next];
  return stop && off(stop) <= slack ? stop : null;
}
