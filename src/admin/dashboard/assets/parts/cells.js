// Events, objects and failures, as every list shows them.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { href } from "../lib/route.js";
import { badge, remarked } from "./blocks.js";

/** @type {Record<Api.State, import("./blocks.js").Tone>} */
export const STATES = {
  pending: "busy",
  running: "busy",
  delivered: "good",
  superseded: "plain",
  stale: "warn",
  dead: "bad",
  discarded: "plain",
  duplicate: "plain",
  filtered: "plain",
  unknown: "plain",
};

/** @type {Record<Api.Attempt["result"], [import("./blocks.js").Tone, string]>} */
export const RESULTS = {
  delivered: ["good", "delivered"],
  retry: ["bad", "failed"],
  dead: ["bad", "gave up"],
  postponed: ["warn", "postponed"],
  skipped: ["plain", "skipped"],
  discarded: ["plain", "discarded"],
};

/** @param {Api.State} state */
export function stateBadge(state) {
  return badge(STATES[state], state);
}

/** @param {string} id */
export function idText(id) {
  return h("span", { class: "id" }, id);
}

/**
 * A count that fades at zero, and otherwise may link to what it counts.
 * @param {number} value
 * @param {string} [link]
 * @param {import("./blocks.js").Tone} [tone]
 */
export function tally(value, link, tone) {
  if (!value) return h("span", { class: "muted" }, "0");
  return h(link ? "a" : "span", { href: link, class: tone && `toned ${tone}` }, count(value));
}

/**
 * A managed endpoint's long name is cut to the end of its id.
 * @param {string} name
 */
export function destinationName(name) {
  return name.replace(/^@endpoints\/.*(.{6})$/, "endpoint\u00a0…$1");
}

/** @param {{destination: string}} at */
export function destinationCell({ destination }) {
  return h("span", { title: destination }, destinationName(destination));
}

/** @param {Api.Object} object */
export function whereFrom({ source, tenant, kind }) {
  return [source, tenant, kind].filter(Boolean).join(" · ");
}

/** @param {Api.Event} event */
export function typeOf(event) {
  return event.type || "(no type)";
}

/**
 * An event's type, which links to its trace, over its object.
 * @param {Api.Event} event
 * @param {Api.Object} object
 * @param {string} [destination]
 */
export function keyCell(event, object, destination) {
  return remarked(
    h("a", { class: "clamped", href: href("trace", { id: event.ref, destination }) }, typeOf(event)),
    h("span", { class: "clamped", title: whereFrom(object) }, idText(object.id)));
}

/** @param {Api.Failure | null} failure */
export function replyCell(failure) {
  if (!failure) return null;
  return h("code", { class: "clamped" },
    failure.status !== null && h("b", {}, `${failure.status} `), failure.detail);
}
