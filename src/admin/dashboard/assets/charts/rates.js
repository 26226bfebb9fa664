// Rates over time, from readings of the totals.

import { h } from "../lib/dom.js";
import { clockTime, short } from "../lib/format.js";
import { curve, legend, plot, roundStep, scale } from "./plot.js";

/** @type {["received" | "delivered" | "failed", string, string][]} Each total, its class and its label. */
const SERIES = [["received", "busy", "Received"], ["delivered", "good", "Delivered"], ["failed", "bad", "Failed"]];
/** Each rate is a mean over this many steps, or a single burst would look like a storm. */
const SMOOTHING = 10;

/** @param {Api.Reading[]} readings Oldest first. */
export function ratesChart(readings) {
  const rates = readings.slice(1).map((reading, index) => {
    const earlier = readings[Math.max(0, index + 1 - SMOOTHING)] ?? reading;
    const at = Date.parse(reading.at);
    const seconds = Math.max(at - Date.parse(earlier.at), 1) / 1000;
    return { at, values: SERIES.map(([total]) => Math.max(0, reading[total] - earlier[total]) / seconds) };
  });
  const [first, last] = [rates[0], rates.at(-1)];
  if (!first || !last || first === last) return h("p", { class: "loading" }, "Taking the first readings…");

  const highest = Math.max(0.04, ...rates.flatMap(({ values }) => values));
  const step = roundStep(highest / 4);
  const steps = Math.ceil(highest / step);
  const [x, y] = [scale(first.at, last.at), scale(steps * step, 0)];
  const axes = {
    across: [10, 50, 90].map((at) => ({ at, label: clockTime(first.at + ((last.at - first.at) * at) / 100) })),
    up: Array.from({ length: steps + 1 }, (_, index) => ({ at: y(index * step), label: short(index * step) })),
  };
  return h("div", { class: "chart" },
    legend(SERIES.map(([, tone, label], index) => [tone, `${label} ${short(last.values[index] ?? 0)}/s`])),
    plot("Events received, syncs delivered and attempts failed, a second", axes,
      SERIES.map(([, tone], index) => rates.some(({ values }) => values[index]) &&
        curve(rates.map(({ at, values }) => [x(at), y(values[index] ?? 0)]), tone))));
}
