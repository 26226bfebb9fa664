// Instants on a page. Those that are relative follow the store's clock.

import { now } from "../lib/clock.js";
import { h } from "../lib/dom.js";
import { clockTime, duration, roughly } from "../lib/format.js";

/**
 * Local time, with the exact one in UTC on hover.
 * @param {Api.Time} time
 * @param {"seconds" | "milliseconds"} [precision]
 */
export function instant(time, precision = "seconds") {
  const ms = Date.parse(time);
  const fraction = precision === "milliseconds" ? `.${String(ms % 1000).padStart(3, "0")}` : "";
  return h("time", { datetime: time, title: time }, clockTime(ms) + fraction);
}

/** @param {Api.Time} time */
export function ago(time) {
  return h("time", { datetime: time, title: time }, `${roughly(now() - Date.parse(time))} ago`);
}

/** @param {Api.Time} due */
function remaining(due) {
  const left = Date.parse(due) - now();
  if (left >= 10_000) return `in ${duration(Math.round(left / 1000) * 1000)}`;
  if (left > 0) return `in ${(left / 1000).toFixed(1)} s`;
  return left > -3000 ? "now" : `${roughly(-left)} overdue`;
}

/** @param {Api.Time} due */
export function countdown(due) {
  return h("time", { class: "countdown", datetime: due, title: due }, remaining(due));
}

/**
 * Fills as a wait runs out.
 * @param {Api.Time} from
 * @param {Api.Time} to
 */
export function waitBar(from, to) {
  const start = Date.parse(from);
  const max = Math.max(1, Date.parse(to) - start);
  return h("progress", { "data-start": start, max, value: now() - start, "aria-hidden": "true" });
}

/** @param {AbortSignal} signal */
export function keepTicking(signal) {
  const timer = setInterval(() => {
    for (const time of document.querySelectorAll(".countdown")) {
      const text = remaining(time.getAttribute("datetime") ?? "");
      if (time.textContent !== text) time.textContent = text;
    }
    for (const bar of document.querySelectorAll("progress")) {
      if (bar.dataset.start) bar.value = now() - Number(bar.dataset.start);
    }
  }, 100);
  signal.addEventListener("abort", () => clearInterval(timer));
}
