// What waits, and for how long.

import { getPage } from "../lib/api.js";
import { now } from "../lib/clock.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { knownStatus } from "../lib/status.js";
import { button } from "../parts/actions.js";
import { badge, empty, heading, remarked, table } from "../parts/blocks.js";
import { destinationCell, keyCell, replyCell, typeOf } from "../parts/cells.js";
import { destinationField, filters, pager } from "../parts/filters.js";
import { live } from "../parts/live.js";
import { flush } from "../parts/steer.js";
import { countdown, waitBar } from "../parts/times.js";

/**
 * @param {Api.Delivery} delivery
 * @param {Api.Delivery[]} listed
 */
function standing({ state, destination, attempts, object, due }, listed) {
  const family = knownStatus()?.destinations.find(({ name }) => name === destination.split("/")[0]);
  if (state === "running") return badge("busy", "running");
  if (family?.paused || family?.held) return badge("warn", family.paused ? "paused" : "held");
  if (attempts) return remarked(badge("warn", "retrying"), plural(attempts, "failure"));
  if (family?.down) return badge("bad", "down");
  const ahead = listed.find((it) =>
    it.object.name === object.name && it.destination === destination && (it.attempts || it.state === "running"));
  return remarked(badge("plain", "waiting"), ahead && due && Date.parse(due) < now() && `behind ${typeOf(ahead.event)}`);
}

/** @param {Api.Delivery[]} deliveries */
function list(deliveries) {
  return table(deliveries, ({ destination, object, opened, event }) => [destination, object.name, opened, event.type].join(), [
    { name: "Key", kind: "lead", cell: (it) => keyCell(it.event, it.object, it.destination) },
    { name: "Destination", cell: destinationCell },
    { name: "Events", kind: "number", cell: (it) => count(it.collapsed) },
    { name: "State", cell: (it) => standing(it, deliveries) },
    { name: "Due", cell: ({ state, opened, due }) => due && state !== "running" && [countdown(due), waitBar(opened, due)] },
    { name: "Last failure", kind: "wide", cell: (it) => replyCell(it.failure) },
    {
      name: "Actions",
      kind: "buttons",
      cell: ({ state, destination, object }) => state !== "running" && h("div", { class: "actions" },
        button("Run now", () => flush({ destination, id: object.name }), { about: object.id })),
    },
  ]);
}

/** @param {import("../lib/route.js").Visit} visit */
export function pending({ query, signal }) {
  const { destination, cursor } = query;
  const view = live(signal, {
    /** @returns {Promise<{deliveries: Api.Delivery[], next: string | null}>} */
    load: () => getPage("pending", "deliveries", { destination, cursor }, signal),
    everyMs: () => 1000,
    show: ({ deliveries, next }) => (deliveries.length || cursor
      ? h("section", { class: "card" }, list(deliveries), pager("pending", query, next))
      : empty("check", `Nothing is waiting${destination ? ` for ${destination}` : ""}`,
        "A key shows here from its first event until its sync succeeds: while its burst settles, and between retries.")),
  });
  return [
    heading("Pending", "Keys whose burst has not settled, and deliveries that are running or will be retried.",
      button(destination ? `Flush ${destination}` : "Flush all", () => flush({ destination }), { icon: "flush" })),
    filters("pending", query, [destinationField()]),
    view.element,
  ];
}
