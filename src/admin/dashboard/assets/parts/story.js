// One event in full: what it is, what each destination made of it, and its bodies.

import { change, hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { button } from "./actions.js";
import { confirmed } from "./dialogs.js";
import { badge, card, facts, remarked, table } from "./blocks.js";
import { bodyCard } from "./body.js";
import { destinationCell, idText, replyCell, RESULTS, stateBadge, typeOf } from "./cells.js";
import { confirmedForce, retryDead } from "./steer.js";
import { countdown, instant } from "./times.js";

/** @type {Record<string, string>} */
const COLLAPSES = { type: "By type", object: "By object", batch: "Into a batch", never: "Never" };

/**
 * @param {Api.TracedEvent} event
 * @param {string} destination
 */
async function replay(event, destination) {
  const consequence = "It is delivered under the object's lock, through the current transform.";
  if (!(await confirmed(`Run ${typeOf(event)} at ${destination}?`, consequence, "Replay", "primary"))) return;
  const wanted = { id: event.ref, event: true, destination };
  const replayed = await change("replay", wanted).catch(async (error) => {
    if (!hasCode(error, "outdated")) throw error;
    return (await confirmedForce()) && change("replay", { ...wanted, force: true });
  });
  if (replayed) return replayed.queued.length ? `Queued at ${destination}.` : "It is already pending.";
}

/**
 * @param {Api.Outcome} outcome
 * @param {Api.Object} object
 */
function summary({ destination, state, at, due, by, replays, lost_runs, attempts, attempts_omitted, failure }, object) {
  const winner = by && h("a", { href: href("trace", { id: object.name, at: by.arrived, destination }) },
    by.id ? idText(by.id) : ["the event of ", instant(by.arrived, "milliseconds")]);
  return h("p", {},
    stateBadge(state),
    at && [" at ", instant(at, "milliseconds")],
    state === "pending" && due && [" due ", countdown(due)],
    by && [{ superseded: " by ", stale: " behind " }[String(state)] ?? " with ", winner, `: ${by.why}`],
    (at || due || by) && ".",
    replays.map((time) => [" Queued again by hand at ", instant(time), "."]),
    lost_runs.map((time) => [" A run was lost with its node at ", instant(time), "."]),
    attempts_omitted > 0 && ` ${plural(attempts_omitted, "older attempt")} left out.`,
    !attempts.length && replyCell(failure));
}

/**
 * @param {Api.Attempt[]} attempts
 * @param {Api.Attempt | undefined} shown
 * @param {((attempt: Api.Attempt) => void) | false} show Only if there are bodies to choose between.
 */
function attemptList(attempts, shown, show) {
  /** @param {Api.Attempt} it */
  const result = (it) => remarked(badge(...RESULTS[it.result]),
    [it.late && "late", it.rerun && "rerun after a late event"].filter(Boolean).join(", "));
  return table(attempts, ({ sequence }) => sequence, [
    { name: "Attempt", cell: (it) => String(it.attempt) },
    { name: "Result", cell: result },
    { name: "Started", cell: (it) => instant(it.started, "milliseconds") },
    { name: "Took", kind: "number", cell: (it) => duration(it.took_ms) },
    { name: "Reply", kind: "wide", cell: (it) => h("div", { class: "whole" }, replyCell(it)) },
    { name: "Delivery id", kind: "wide", cell: (it) => h("small", {}, idText(it.delivery_id)) },
    show && {
      name: "Body",
      kind: "buttons",
      cell: (it) => h("div", { class: "actions" },
        button("Body", () => show(it), { about: `of attempt ${it.attempt}`, style: "quiet", pressed: it === shown })),
    },
  ]);
}

/** @param {Api.Attempt | undefined} attempt */
function sentBody(attempt) {
  if (!attempt?.rewritten) return null;
  const remark = `As attempt ${attempt.attempt} sent it, after merging, batching or a transform.`;
  return attempt.sent ? bodyCard("Sent body", attempt.sent, remark) : gone("Sent body");
}

/** @param {string} title */
function gone(title) {
  return card(title, null, h("p", { class: "muted" }, "It has left history."));
}

/**
 * @param {Api.Object} object
 * @param {Api.TracedEvent} event
 * @param {Api.Attempt | undefined} shown The attempt whose body is shown.
 * @param {(attempt: Api.Attempt) => void} show
 */
export function story(object, event, shown, show) {
  const bodies = new Set(event.outcomes.flatMap(({ attempts }) => attempts.map(({ sent }) => sent?.text)));
  /** @param {Api.Outcome} outcome */
  const action = ({ state, destination }) => (state === "dead"
    ? button("Retry", () => retryDead({ ids: [event.ref], destination }), { icon: "retry", about: `at ${destination}` })
    : button("Replay", () => replay(event, destination), { icon: "retry", about: `at ${destination}` }));
  return [
    card(typeOf(event), null,
      facts([
        ["Event id", event.id && idText(event.id)],
        ["Arrived", instant(event.arrived, "milliseconds")],
        ["Sender's time", instant(event.time)],
        ["Collapses", COLLAPSES[event.collapse]],
        ["Window", event.window_ms !== null && duration(event.window_ms)],
        ["Max wait", event.max_wait_ms !== null && duration(event.max_wait_ms)],
        ["Origin", event.origin !== "sender" && event.origin],
      ]),
      !event.outcomes.length && h("div", { class: "outcome" }, h("p", {}, stateBadge(event.state),
        event.state === "duplicate" ? " Its id had already been received." : " No destination takes it.")),
      event.outcomes.map((outcome) => [
        h("div", { class: "outcome" }, h("h3", {}, destinationCell(outcome)), summary(outcome, object), action(outcome)),
        outcome.attempts.length > 0 && attemptList(outcome.attempts, shown, bodies.size > 1 && show),
      ])),
    h("div", { class: "halves" },
      event.payload
        ? bodyCard("Received body", event.payload, shown && !shown.rewritten && "It was sent on unchanged.")
        : gone("Received body"),
      sentBody(shown)),
  ];
}
