// The axis is in the log's seconds. DATA.clock turns them into the time of day, a piece for each jump of the clock.

const [START, END] = DATA.span;
const DAY_S = 86400;
const HAS_CLOCK = DATA.clock.length > 0;
const PIECES = DATA.clock.map(([at, lead], i, all) => ({
  from: i ? at : -Infinity,
  to: all[i + 1]?.[0] ?? Infinity,
  lead,
}));

/** The first index below `count` for which `reached` holds, or `count`. */
function bisect(count, reached) {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const iso = (wall) => new Date(Math.round(wall * 1000)).toISOString();
const wallAt = (at) => at + PIECES[bisect(PIECES.length, (i) => PIECES[i].to > at)].lead;
// Stamps without a date, and robots without a clock, start in 1970 or before.
const dateAt = (at) => (HAS_CLOCK && wallAt(at) > 366 * DAY_S ? iso(wallAt(at)).slice(0, 10) : "");
const MANY_DAYS = dateAt(START) !== dateAt(END);

function timeText(at, dated = MANY_DAYS) {
  if (!HAS_CLOCK) return `${at.toFixed(3)} s`;
  return `${dated ? dateAt(at) : ""} ${iso(wallAt(at)).slice(11, 23)}`.trim();
}

function lengthText(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Axis settings that put ticks at round times. */
function ticks(from, to, most) {
  const least = (to - from) / most;
  if (!HAS_CLOCK) {
    const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(least))).find((each) => each >= least);
    const first = Math.ceil(from / step);
    const tickvals = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => (first + n) * step);
    return { tickvals, ticktext: tickvals.map((at) => `${+at.toFixed(4)} s`) };
  }
  const steps = [0.001, 0.005, 0.02, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
  const step = steps.find((each) => each >= least) ?? Math.ceil(least / DAY_S) * DAY_S;
  const tickvals = [];
  for (const piece of PIECES) {
    const [first, last] = [Math.max(from, piece.from), Math.min(to, piece.to)];
    for (let n = Math.ceil((first + piece.lead) / step); n * step - piece.lead < last; n++) {
      const at = n * step - piece.lead;
      if (!(at - tickvals.at(-1) < least * 0.9)) tickvals.push(at);
    }
  }
  const text = (at) => iso(wallAt(at)).slice(11, step < 1 ? 23 : step < 60 ? 19 : 16);
  return { tickvals, ticktext: tickvals.map((at) => text(at) + (MANY_DAYS ? `<br>${dateAt(at)}` : "")) };
}

/** The stretch of the axis that typed seconds or a typed time of day name, the latest if several do; or null. */
function findTime(typed) {
  const parts = typed.trim().match(/^(?:(\d{4}-\d\d-\d\d)[ T]+)?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?$/);
  if (!HAS_CLOCK) {
    const at = Number(typed.replace(",", ".").replace(/s\s*$/, "") || NaN);
    return at >= START - 1 && at <= END + 1 ? [at, at] : null;
  }
  if (!parts) return null;
  const [, date, hours, minutes, seconds] = parts;
  const ofDay = hours * 3600 + minutes * 60 + Number(seconds?.replace(",", ".") ?? 0);
  const length = !seconds ? 60 : seconds.length > 2 ? 0.001 : 1;
  for (const piece of [...PIECES].reverse()) {
    const [first, last] = [Math.max(START, piece.from), Math.min(END, piece.to)];
    const midnight = date ? Date.parse(date) / 1000 : Math.floor((last + piece.lead - ofDay) / DAY_S) * DAY_S;
    const at = midnight + ofDay - piece.lead;
    if (at <= last && at + length > first) return [Math.max(at, first), Math.min(at + length, last)];
  }
  return null;
}
