// Syncs saved against delay added, with a point for each window that was tried.

import { h, svg } from "../lib/dom.js";
import { duration, percent } from "../lib/format.js";
import { curve, legend, pc, plot, scale } from "./plot.js";

const DELAY_TICKS = [1, 10, 100, 300, 1000, 3000, 10_000, 30_000, 120_000, 600_000, 3_600_000, 21_600_000, 86_400_000];
const MOST_TICKS = 5;

/**
 * For each window, the point whose max wait is most like that of `model`.
 * @param {Api.Point[]} points
 * @param {Api.Point} model
 */
function onePerWindow(points, model) {
  /** @param {Api.Point} point */
  const unlikeness = (point) => Math.abs(point.max_wait_ms / point.window_ms - model.max_wait_ms / model.window_ms) || 0;
  /** @type {Map<number, Api.Point>} */
  const best = new Map();
  for (const point of points) {
    const rival = best.get(point.window_ms);
    if (!rival || unlikeness(point) < unlikeness(rival)) best.set(point.window_ms, point);
  }
  return [...best.values()].filter(({ window_ms }) => window_ms > 0);
}

/** @param {Api.Series} series */
export function tradeoffChart({ curve: tried, current, recommended }) {
  const points = onePerWindow(tried, recommended ?? current);
  const all = [...points, current, recommended ?? current];
  const delays = all.flatMap((it) => [it.delay_p50_ms, it.delay_p99_ms]).map((ms) => Math.max(ms, 1));
  const [least, most] = [Math.min(...delays) / 1.3, Math.max(...delays) * 1.3];
  const top = Math.max(0.2, Math.ceil(Math.max(...all.map(({ saved }) => saved)) * 5) / 5);
  const [across, up] = [scale(Math.log(least), Math.log(most)), scale(top, 0)];
  /** @type {import("./plot.js").Scale} */
  const x = (ms) => across(Math.log(Math.max(ms, 1)));
  /** @type {import("./plot.js").Scale} */
  const y = (saved) => up(Math.max(saved, 0));
  const ticks = DELAY_TICKS.filter((ms) => ms >= least && ms <= most);
  const axes = {
    across: ticks.filter((_, index) => ticks.length <= MOST_TICKS || index % 2 === 0).map((ms) => ({ at: x(ms), label: duration(ms) })),
    up: Array.from({ length: Math.round(top * 5) + 1 }, (_, index) => ({ at: y(index / 5), label: percent(index / 5) })),
  };

  /** @type {(point: Api.Point, kind: string, r: number) => SVGElement} */
  const dot = (point, kind, r) => svg("circle", { class: kind, cx: pc(x(point.delay_p50_ms)), cy: pc(y(point.saved)), r },
    svg("title", {}, `A window of ${duration(point.window_ms)} saves ${percent(point.saved)}, ` +
      `and adds ${duration(point.delay_p50_ms)} (p50) or ${duration(point.delay_p99_ms)} (p99)`));
  /** @type {(point: Api.Point, tone: string, name: string, isUpper: boolean) => import("../lib/dom.js").Child} */
  const marked = (point, tone, name, isUpper) => {
    const at = x(point.delay_p50_ms);
    // The curve rises to the right, so there is room above it, and to its left if the edge is not near.
    const above = { dy: -13, "text-anchor": at < 20 ? "start" : at > 80 ? "end" : "middle" };
    const beside = at > 30 ? { dx: -10, dy: -6, "text-anchor": "end" } : { dx: 6, dy: 22 };
    return [
      dot(point, `marked ${tone}`, 6),
      svg("text", { class: `callout ${tone}`, x: pc(at), y: pc(y(point.saved)), ...(isUpper ? above : beside) },
        `${name}: ${duration(point.window_ms)}`),
    ];
  };
  const isNowAbove = !recommended || current.saved > recommended.saved;
  return h("div", { class: "chart tall" },
    legend([["busy", "Syncs saved at the median delay"], ["plain dashed", "At the p99 delay"]]),
    plot("Syncs saved against delay added. The table of windows has the same figures.", axes,
      curve(points.map((it) => [x(it.delay_p99_ms), y(it.saved)]), "plain dashed"),
      curve(points.map((it) => [x(it.delay_p50_ms), y(it.saved)]), "busy"),
      points.map((point) => dot(point, "point busy", 3.5)),
      marked(current, "warn", "Now", isNowAbove),
      recommended && marked(recommended, "good", "Recommended", !isNowAbove)),
    h("small", {}, "Delay added to an event"));
}
