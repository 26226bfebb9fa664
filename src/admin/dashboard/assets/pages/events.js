// What arrived, newest first.

import { getPage } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { button } from "../parts/actions.js";
import { empty, heading, remarked, table } from "../parts/blocks.js";
import { destinationCell, idText, keyCell, stateBadge, STATES } from "../parts/cells.js";
import { destinationField, filters, oneOf, pager, SINCE, sinceTime, sourceField } from "../parts/filters.js";
import { live } from "../parts/live.js";
import { instant } from "../parts/times.js";

/** @param {Api.ListedEvent} event */
function destinations({ outcomes, state }) {
  return outcomes.map((it, index) => [index > 0 && ", ", destinationCell(it), it.state !== state && ` (${it.state})`]);
}

/** @param {Api.ListedEvent[]} all */
function list(all) {
  return table(all, ({ ref }) => ref, [
    { name: "Arrived", cell: (it) => instant(it.arrived, "milliseconds") },
    { name: "Type and object", kind: "lead", cell: (it) => keyCell(it, it.object) },
    { name: "Outcome", cell: (it) => stateBadge(it.state) },
    { name: "Source", cell: (it) => remarked(it.object.source, it.origin === "sender" ? it.object.tenant : it.origin) },
    { name: "Destination", cell: destinations },
    { name: "Event id", kind: "wide", cell: (it) => it.id && idText(it.id) },
  ]);
}

/** @param {import("../lib/route.js").Visit} visit */
export function events({ query, signal }) {
  const { source, destination, state, type, object, tenant, since, cursor } = query;
  const wanted = { source, destination, state, type, object, tenant };
  const isFiltered = Object.values(wanted).some(Boolean) || since || cursor;
  let isFollowing = !cursor;
  const view = live(signal, {
    /** @returns {Promise<{events: Api.ListedEvent[], next: string | null}>} */
    load: () => getPage("events", "events", { ...wanted, since: sinceTime(since), cursor }, signal),
    everyMs: () => (isFollowing ? 2000 : Infinity),
    waiting: "Searching history…",
    show: ({ events: all, next }) => {
      if (all.length) return h("section", { class: "card" }, list(all), pager("events", query, next));
      if (!isFiltered) return empty("events", "No events yet", "Send a test burst to see some.", "trailhook send --count 5");
      return empty("search", cursor ? "No older event matches" : "No event matches",
        h("a", { href: href("events") }, "Show all events"));
    },
  });

  const follow = h("div");
  function drawFollow() {
    const toggle = () => {
      isFollowing = !isFollowing;
      drawFollow();
      return view.refresh();
    };
    patch(follow, button(isFollowing ? "Hold the list" : "Follow", toggle, { icon: isFollowing ? "pause" : "play" }));
  }
  drawFollow();

  return [
    heading("Events", "Every acknowledged webhook, and what came of it.", !cursor && follow),
    filters("events", query, [
      sourceField(),
      destinationField(),
      { name: "state", label: "Outcome", choices: oneOf("Any", Object.keys(STATES).filter((it) => it !== "unknown")) },
      SINCE,
      { name: "type", label: "Type", hint: "invoice.*" },
      { name: "object", label: "Object id" },
      { name: "tenant", label: "Tenant" },
    ]),
    view.element,
  ];
}
