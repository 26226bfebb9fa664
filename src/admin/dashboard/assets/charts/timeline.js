// One burst at one destination: a row for each event, with its arrival, its wait and its attempts.

import { outcomeAt, waitedUntil } from "../lib/bursts.js";
import { now } from "../lib/clock.js";
import { h, svg } from "../lib/dom.js";
import { duration, plural } from "../lib/format.js";
import { remarked } from "../parts/blocks.js";
import { idText, RESULTS, stateBadge, STATES, typeOf } from "../parts/cells.js";
import { countdown } from "../parts/times.js";
import { legend, pc, roundStep, scale } from "./plot.js";

/** The axis stretches to this many times the burst's own length. Later attempts go past a break. */
const STRETCH = 5;
const LATER_SHOWN = 4;
/** Steps of the axis from half a minute up, in seconds. */
const CLOCK_STEPS = [30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400];

/**
 * @param {import("../lib/bursts.js").Burst} burst
 * @param {Api.Attempt[]} attempts
 */
function axisOf({ start, end }, attempts) {
  const reach = start + STRETCH * Math.max(end - start, 200);
  const near = attempts.filter(({ started }) => Date.parse(started) <= reach);
  const last = Math.max(end, start + 10, ...near.map((it) => Math.min(reach, Date.parse(it.started) + it.took_ms)));
  const isBroken = near.length < attempts.length;
  const x = scale(start, start + (last - start) * (isBroken ? 1.25 : 1.03));
  const least = (last - start) / 5;
  const step = (least > 20_000 && (CLOCK_STEPS.find((it) => it * 1000 >= least) ?? 0) * 1000) || roundStep(least);
  const ticks = Array.from({ length: Math.floor((last - start) / step) + 1 }, (_, index) =>
    ({ at: x(start + index * step), label: index ? duration(index * step) : "0" }));
  return { x, last, ticks, isBroken };
}

/**
 * @param {Api.TracedEvent} event
 * @param {Api.Outcome | undefined} outcome
 * @param {ReturnType<typeof axisOf>} axis
 */
function track(event, outcome, { x, last, ticks, isBroken }) {
  const arrived = Date.parse(event.arrived);
  /** @type {(kind: string, to: number) => SVGElement} */
  const bar = (kind, to) =>
    svg("rect", { class: kind, x: pc(x(arrived)), width: pc(x(Math.min(to, last)) - x(arrived)), y: 15, height: 10, rx: 2 });
  const attempts = outcome?.attempts ?? [];
  const later = attempts.filter(({ started }) => Date.parse(started) > last).slice(-LATER_SHOWN);
  const marks = attempts.map((attempt) => {
    const [started, place] = [Date.parse(attempt.started), later.indexOf(attempt)];
    if (started > last && place < 0) return null;
    const from = place < 0 ? x(started) : 87 + 4 * place;
    const to = place < 0 ? x(Math.min(started + attempt.took_ms, last)) : from;
    const [tone, word] = RESULTS[attempt.result];
    return svg("rect", { class: `attempt ${tone}`, x: pc(from), width: pc(Math.max(to - from, 0.2)), y: 13, height: 14 },
      svg("title", {}, `Attempt ${attempt.attempt}, ${duration(started - arrived)} after arrival: ${word}`));
  });
  const waits = outcome && outcome.state !== "stale";
  const tone = outcome && STATES[outcome.state] !== "plain" && waits ? "busy" : "plain";
  return svg("svg", { class: `track ${tone}`, "aria-hidden": "true" },
    ticks.map(({ at }) => svg("line", { class: "grid", x1: pc(at), x2: pc(at), y2: "100%" })),
    isBroken && svg("line", { class: "break", x1: "83.5%", x2: "83.5%", y2: "100%" }),
    waits && [bar("window", arrived + (event.window_ms ?? 0)), bar("wait", Math.min(waitedUntil(event, outcome), now()))],
    svg("circle", { class: outcome ? "arrival" : "arrival hollow", cx: pc(x(arrived)), cy: 20, r: 5 }),
    marks);
}

/**
 * @param {Api.TracedEvent} event
 * @param {Api.Outcome | undefined} outcome
 * @param {Api.TracedEvent[]} events
 */
function reason(event, outcome, events) {
  if (!outcome) return event.state === "duplicate" ? "already received" : "not routed here";
  const { by, due, state, attempts } = outcome;
  if (by) {
    const number = events.findIndex(({ arrived }) => arrived === by.arrived) + 1;
    return `${number ? `#${number}` : by.id ?? "Another event"} won: ${by.why}`;
  }
  if (state === "pending" && due) return ["due ", countdown(due)];
  const { collapsed = 1, late = false } = attempts.at(-1) ?? {};
  return [
    collapsed > 1 && `stands for ${collapsed} events`,
    attempts.length > 1 && plural(attempts.length + outcome.attempts_omitted, "attempt"),
    late && "late",
  ].filter(Boolean).join(", ");
}

/**
 * @param {import("../lib/bursts.js").Burst} burst
 * @param {string | undefined} destination
 * @param {Api.TracedEvent} selected
 * @param {(event: Api.TracedEvent) => void} select
 */
export function timeline(burst, destination, selected, select) {
  const axis = axisOf(burst, burst.events.flatMap((event) => outcomeAt(event, destination)?.attempts ?? []));
  const rows = burst.events.map((event, index) => {
    const outcome = outcomeAt(event, destination);
    const state = outcome?.state ?? (event.outcomes.length ? "filtered" : event.state);
    const attributes = { class: "row", "data-key": event.ref, "aria-current": event === selected && "true" };
    return h("button", { ...attributes, onclick: () => select(event) },
      h("span", { class: "muted" }, `#${index + 1}`),
      remarked(typeOf(event), event.id && idText(event.id)),
      track(event, outcome, axis),
      remarked(stateBadge(state), reason(event, outcome, burst.events)));
  });
  const labels = [...axis.ticks, ...(axis.isBroken ? [{ at: 93, label: "later" }] : [])];
  const element = h("div", { class: "timeline", "data-key": burst.start },
    h("div", { class: "row axis", "aria-hidden": "true" },
      svg("svg", { class: "track" }, labels.map(({ at, label }) =>
        svg("text", { x: pc(at), y: 18, "text-anchor": "middle" }, label)))),
    h("div", { class: "rows" }, rows),
    legend([["dot busy", "Arrival"], ["wait busy", "Waited"], ["window busy", "Window"],
      ["attempt good", "Delivered"], ["attempt bad", "Failed"]]));
  // A long burst opens at the chosen event. Later drawings only patch this one, and are never connected.
  requestAnimationFrame(() => {
    const row = rows[burst.events.indexOf(selected)];
    if (row && element.isConnected) element.scrollTop = row.offsetTop - element.clientHeight / 2;
  });
  return element;
}
