// Deliveries that ran out of attempts.

import { change, getPage } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { button } from "../parts/actions.js";
import { confirmed } from "../parts/dialogs.js";
import { empty, heading, table } from "../parts/blocks.js";
import { destinationCell, keyCell, replyCell, typeOf } from "../parts/cells.js";
import { destinationField, filters, pager, SINCE, sinceTime } from "../parts/filters.js";
import { live } from "../parts/live.js";
import { retryDead } from "../parts/steer.js";
import { ago } from "../parts/times.js";

/**
 * @param {import("../parts/steer.js").DeadSelection} selection
 * @param {string} what
 */
async function discard(selection, what) {
  const consequence = "What is discarded is never delivered, unless you replay it while it is still in history.";
  if (!(await confirmed(`Discard ${what}?`, consequence, "Discard"))) return;
  const { discarded } = await change("dead/discard", selection);
  return `Discarded ${plural(discarded, "dead letter")}.`;
}

/** @param {Api.Delivery} letter */
function actions({ event, object, destination }) {
  const [selection, about] = [{ ids: [event.ref], destination }, `${typeOf(event)} of ${object.id}`];
  return h("div", { class: "actions" },
    button("Retry", () => retryDead(selection), { icon: "retry", about }),
    button("Discard", () => discard(selection, about), { about, style: "quiet" }));
}

/** @param {Api.Delivery[]} letters */
function list(letters) {
  return table(letters, ({ destination, event }) => `${destination} ${event.ref}`, [
    { name: "Key", kind: "lead", cell: (it) => keyCell(it.event, it.object, it.destination) },
    { name: "Destination", cell: destinationCell },
    { name: "Died", cell: (it) => it.died && ago(it.died) },
    { name: "Attempts", kind: "number", cell: (it) => count(it.attempts) },
    { name: "Last failure", kind: "wide", cell: (it) => replyCell(it.failure) },
    { name: "Actions", kind: "buttons", cell: actions },
  ]);
}

/** @param {import("../lib/route.js").Visit} visit */
export function dead({ query, signal }) {
  const { destination, since, cursor } = query;
  const everything = () => (since ? { destination, since: sinceTime(since) } : { destination, all: true });
  const what = `every dead letter${destination ? ` of ${destination}` : ""}${since ? ` from the last ${since}` : ""}`;
  const retryAll = async () => {
    const consequence = "Each gets a fresh set of attempts, unless newer state has been delivered.";
    if (await confirmed(`Retry ${what}?`, consequence, "Retry all", "primary")) return retryDead(everything());
  };
  const view = live(signal, {
    /** @returns {Promise<{letters: Api.Delivery[], next: string | null}>} */
    load: () => getPage("dead", "letters", { destination, since: sinceTime(since), cursor }, signal),
    everyMs: () => 3000,
    show: ({ letters, next }) => (letters.length || cursor
      ? h("section", { class: "card" }, list(letters), pager("dead", query, next))
      : empty("check", destination || since ? "No dead letter matches" : "No dead letters",
        "A delivery that fails all of its attempts stays here until you retry or discard it.")),
  });
  return [
    heading("Dead letters", "Deliveries that ran out of attempts. They never expire.", [
      button("Retry all", retryAll, { icon: "retry" }),
      button("Discard all", () => discard(everything(), what)),
    ]),
    filters("dead", query, [destinationField(), SINCE]),
    view.element,
  ];
}
