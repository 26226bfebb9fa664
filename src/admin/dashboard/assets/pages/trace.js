// What happened to this event, or to this object?

import { timeline } from "../charts/timeline.js";
import { get, hasCode } from "../lib/api.js";
import { burstsOf, outcomeAt } from "../lib/bursts.js";
import { h } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { button } from "../parts/actions.js";
import { card, empty, heading, table } from "../parts/blocks.js";
import { destinationName, idText, stateBadge, typeOf, whereFrom } from "../parts/cells.js";
import { live } from "../parts/live.js";
import { story } from "../parts/story.js";
import { instant } from "../parts/times.js";
import { notFound } from "./search.js";

/** @typedef {import("../lib/bursts.js").Burst} Burst */
/** @typedef {{at?: string, destination?: string, sequence?: string}} Choice The event, and where and when it ran. */

const STILL_OPEN = ["pending", "running"];

/**
 * The event that a reader most likely came for: one that is stuck, or else the last to be sent.
 * @param {Api.TracedEvent[]} events
 */
function mostTelling(events) {
  return ["dead", "running", "pending", "delivered"]
    .map((wanted) => events.findLast(({ state }) => state === wanted))
    .find(Boolean) ?? events.at(-1);
}

/** @param {Api.Trace} trace */
function sharedId({ objects, more }) {
  return h("section", { class: "card" },
    table(objects, ({ object }) => object.name, [
      {
        name: "Object",
        kind: "lead",
        cell: ({ object, focus }) => h("a", { href: href("trace", { id: object.name, at: focus }) }, idText(object.id)),
      },
      { name: "From", cell: ({ object }) => whereFrom(object) },
    ]),
    more && h("footer", {}, "More objects share this id."));
}

/**
 * @param {Burst[]} bursts
 * @param {Burst} current
 * @param {(event: Api.TracedEvent | undefined) => void} select
 */
function burstList(bursts, current, select) {
  /** @param {Burst} burst */
  const open = ({ events }) => {
    select(mostTelling(events));
    scrollTo(0, 0);
  };
  return card("Bursts of this object", null, table(bursts.toReversed(), ({ start }) => String(start), [
    { name: "Began", cell: ({ events }) => events[0] && instant(events[0].arrived) },
    { name: "Types", kind: "lead", cell: ({ events }) => [...new Set(events.map(typeOf))].join(", ") },
    { name: "Events", kind: "number", cell: ({ events }) => count(events.length) },
    { name: "Outcome", cell: ({ events }) => stateBadge(mostTelling(events)?.state ?? "unknown") },
    { name: "Actions", kind: "buttons", cell: (it) => h("div", { class: "actions" }, button("Show", () => open(it))) },
  ], (burst) => burst === current));
}

/**
 * @param {Api.ObjectTrace} traced
 * @param {Choice} choice
 * @param {(change: Choice) => void} choose
 */
function objectTrace({ object, focus, events, next, trimmed }, choice, choose) {
  const bursts = burstsOf(events);
  const event = events.find(({ arrived }) => arrived === (choice.at ?? focus)) ?? mostTelling(events);
  const burst = bursts.find((it) => event && it.events.includes(event));
  if (!event || !burst) return empty("events", "Its events have left history", "Nothing of it is pending or dead.");

  const destinations = [...new Set([event, ...burst.events].flatMap((it) => it.outcomes.map((at) => at.destination)))];
  const stuck = event.outcomes.find(({ state }) => state === event.state)?.destination;
  const destination = destinations.find((name) => name === choice.destination) ?? stuck ?? destinations[0];
  const attempts = event.outcomes.flatMap((outcome) => outcome.attempts);
  const shown = attempts.find((it) => it.sequence === choice.sequence) ?? outcomeAt(event, destination)?.attempts.at(-1);
  /** @param {Api.TracedEvent | undefined} chosen */
  const select = (chosen) => choose({ at: chosen?.arrived, destination });
  const span = Date.parse(burst.events.at(-1)?.arrived ?? "") - burst.start;
  const title = plural(burst.events.length, "event") + (burst.events.length > 1 ? ` in ${duration(span)}` : "");
  return [
    card(bursts.length > 1 ? `Burst ${bursts.indexOf(burst) + 1} of ${bursts.length}: ${title}` : title,
      destinations.length > 1 && destinations.toSorted().map((name) =>
        button(destinationName(name), () => choose({ at: event.arrived, destination: name }), { style: "quiet", pressed: name === destination })),
      timeline(burst, destination, event, select)),
    story(object, event, shown, ({ sequence }) => choose({ at: event.arrived, destination, sequence })),
    bursts.length > 1 && burstList(bursts, burst, select),
    next && h("p", {}, h("a", { class: "button", href: href("trace", { id: object.name, cursor: next }) }, "Older events")),
    !next && trimmed && h("small", {}, "Older events have left history."),
  ];
}

/** @param {import("../lib/route.js").Visit} visit */
export function trace({ query, signal }) {
  let { id = "" } = query;
  /** @type {Choice} */
  let choice = { at: query.at, destination: query.destination };
  /** @param {Choice} chosen */
  const choose = (chosen) => {
    choice = chosen;
    history.replaceState(null, "", href("trace", { ...query, at: chosen.at, destination: chosen.destination }));
    view.redraw();
  };
  const view = live(signal, {
    /** @returns {Promise<Api.Trace>} */
    load: async () => {
      /** @type {Api.Trace} */
      const found = await get("trace", { id, cursor: query.cursor }, signal).catch((error) => {
        if (hasCode(error, "not_found")) return { objects: [] };
        throw error;
      });
      // A sender's event id takes a scan of history to find, and a ref does not.
      const [only, other] = found.objects;
      if (only && !other) id = only.events.find(({ arrived }) => arrived === only.focus)?.ref ?? only.object.name;
      return found;
    },
    everyMs: (found) => {
      if (found && found.objects.length !== 1) return Infinity;
      return found?.objects[0]?.events.some(({ state }) => STILL_OPEN.includes(state)) ? 1000 : 5000;
    },
    waiting: "Reading history…",
    show: (found) => {
      const [only, other] = found.objects;
      if (!only) return [heading("Trace", null), notFound(id)];
      if (other) return [heading(idText(id), "Several objects have this id. Choose one."), sharedId(found)];
      return [heading(idText(only.object.id), whereFrom(only.object)), objectTrace(only, choice, choose)];
    },
  });
  return view.element;
}
