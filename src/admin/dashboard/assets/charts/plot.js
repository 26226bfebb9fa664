// What the charts share. Positions are percentages, so a chart fits any width with its text unscaled.

import { h, svg } from "../lib/dom.js";

/** @typedef {(value: number) => number} Scale From a value to a percentage. */
/** @typedef {{at: number, label: string}} Tick `at` is a percentage. */

/**
 * @param {number} from
 * @param {number} to
 * @returns {Scale}
 */
export function scale(from, to) {
  return (value) => (to === from ? 50 : (100 * (value - from)) / (to - from));
}

/** @param {number} percentage */
export function pc(percentage) {
  return `${percentage.toFixed(2)}%`;
}

/**
 * The least of 1, 2 or 5 times a power of ten that is no less than `least`.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * A line through points in percentages from the top left, and the area under it.
 * @param {[number, number][]} points
 * @param {string} series Its class.
 */
export function curve(points, series) {
  const line = points.map(([x, y], index) => `${index ? "L" : "M"}${x.toFixed(2)} ${y.toFixed(2)}`).join("");
  return svg("svg", { class: series, viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    points.length > 1 && svg("path", { class: "area", d: `${line}V100H${points[0]?.[0]}Z` }),
    svg("path", { class: "line", d: line }));
}

/** @param {Tick[]} ticks */
export function bottomAxis(ticks) {
  return svg("g", { class: "axis" }, ticks.map(({ at, label }) =>
    svg("text", { x: pc(at), y: "100%", dy: 18, "text-anchor": "middle" }, label)));
}

/**
 * Grid lines and labels around `marks`.
 * @param {string} description For a reader who cannot see it.
 * @param {{across: Tick[], up: Tick[]}} axes
 * @param {import("../lib/dom.js").Children} marks
 */
export function plot(description, { across, up }, ...marks) {
  const grid = up.map(({ at, label }) => [
    svg("line", { class: "grid", x2: "100%", y1: pc(at), y2: pc(at) }),
    svg("text", { x: -8, y: pc(at), dy: 4, "text-anchor": "end" }, label),
  ]);
  return h("div", { class: "plot" },
    svg("svg", { role: "group", "aria-label": description }, svg("g", {}, grid), bottomAxis(across), marks));
}

/** @param {[string, string][]} entries Each swatch's class, and what it means. */
export function legend(entries) {
  return h("ul", { class: "legend" }, entries.map(([swatch, label]) => h("li", {}, h("i", { class: swatch }), label)));
}
