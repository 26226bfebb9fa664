// Numbers and times as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/**
 * Three digits at most: 0.25, 12.3, 4.5K.
 * @param {number} value
 */
export function short(value) {
  return SHORT.format(value < 1 ? Math.round(value * 100) / 100 : value);
}

/**
 * @param {number} value
 * @param {string} one
 * @param {string} [many]
 */
export function plural(value, one, many = `${one}s`) {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/** @param {number} share From 0 to 1. Only all of it is 100%. */
export function percent(share) {
  return `${share < 1 ? Math.min(99, Math.round(share * 100)) : 100}%`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * 250 ms, 1.5 s, 2 min 5 s, 3 h.
 * @param {number} ms
 */
export function duration(ms) {
  if (ms < 999.5) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  if (ms < 59_500) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 2 : 1))} s`;
  const seconds = Math.round(ms / 1000);
  const [major, minor, [large, small]] =
    seconds < 3600 ? [60, 1, ["min", "s"]] : seconds < 86_400 ? [3600, 60, ["h", "min"]] : [86_400, 3600, ["d", "h"]];
  const rest = Math.floor((seconds % major) / minor);
  return `${Math.floor(seconds / major)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/**
 * A span in its largest unit only.
 * @param {number} ms
 */
export function roughly(ms) {
  return ms < 59_500 ? `${Math.max(0, Math.round(ms / 1000))} s` : duration(ms).split(" ", 2).join(" ");
}

/**
 * The time of day here, after the date unless it is today.
 * @param {number} ms
 */
export function clockTime(ms) {
  const isToday = new Date(ms).toDateString() === new Date().toDateString();
  return isToday ? CLOCK.format(ms) : `${DAY.format(ms)}, ${CLOCK.format(ms)}`;
}
