// Finds objects by the start of their id, and events by their whole id.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { empty, heading, remarked, table } from "../parts/blocks.js";
import { idText, tally, typeOf, whereFrom } from "../parts/cells.js";
import { live } from "../parts/live.js";
import { ago } from "../parts/times.js";

/** @param {Api.Match} match */
function traceOf({ object, event }) {
  return href("trace", { id: event?.ref ?? object.name });
}

/** @param {string} id */
export function notFound(id) {
  return empty("search", `Nothing is known of “${id}”`,
    "Try the start of an object's id, or a whole event id. What is older than the retention has left history, " +
    "and a request with a bad signature is never stored: the overview counts those.");
}

/** @param {import("../lib/route.js").Visit} visit */
export function search({ query: { q = "" }, signal }) {
  const view = live(signal, {
    /** @returns {Promise<{matches: Api.Match[], more: boolean}>} */
    load: () => get("search", { q }, signal),
    waiting: "Searching history…",
    show: ({ matches, more }) => {
      const [first, second] = matches;
      if (!first) return notFound(q);
      if (!second) location.replace(traceOf(first));
      return h("section", { class: "card" },
        table(matches, traceOf, [
          {
            name: "Object",
            kind: "lead",
            cell: (it) => remarked(h("a", { href: traceOf(it) }, idText(it.object.id)), it.event && typeOf(it.event)),
          },
          { name: "From", cell: (it) => whereFrom(it.object) },
          { name: "Last active", cell: (it) => it.updated && ago(it.updated) },
          { name: "Pending", kind: "number", cell: (it) => tally(it.pending) },
          { name: "Dead", kind: "number", cell: (it) => tally(it.dead, undefined, "bad") },
        ]),
        more && h("footer", {}, "More objects match. Type more of the id."));
    },
  });
  return [heading("Search", ["Objects and events that match ", idText(q)]), view.element];
}
