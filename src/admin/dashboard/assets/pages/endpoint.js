// One managed endpoint, with its latest attempts.

import { change, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { href } from "../lib/route.js";
import { button } from "../parts/actions.js";
import { badge, card, facts, heading, remarked, table } from "../parts/blocks.js";
import { idText, replyCell, RESULTS, whereFrom } from "../parts/cells.js";
import { ask, confirmed, field } from "../parts/dialogs.js";
import { live } from "../parts/live.js";
import { instant } from "../parts/times.js";

/** @param {string} account */
export function endpointsPath(account) {
  return `accounts/${encodeURIComponent(account)}/endpoints`;
}

/** @param {Api.Endpoint} endpoint */
export function endpointBadge({ active }) {
  return active ? badge("good", "active") : badge("plain", "disabled");
}

/** @param {Api.Endpoint} endpoint */
export function eventTypes({ events }) {
  return events.join(", ") || "All types";
}

/** @param {Api.Endpoint} [current] */
export function settingFields(current) {
  return [
    field("URL", { name: "url", type: "url", value: current?.url, placeholder: "https://", required: true }),
    field("Events", { name: "events", value: current?.events.join(", ") }, "Such as order.*, user.deleted. Empty means all."),
    field("Description", { name: "description", value: current?.description }),
  ];
}

/** @param {Record<string, string>} values As `settingFields` gives them. */
export function settingsOf({ url, events = "", description }) {
  return { url, description, events: events.split(",").map((type) => type.trim()).filter(Boolean) };
}

export function secretField() {
  const attributes = { name: "secret", type: "password", autocomplete: "new-password", required: true };
  return field("Secret", attributes, "At least 16 characters. It is never shown again.");
}

/**
 * @param {Api.Endpoint} current
 * @param {string} path
 */
function actions(current, path) {
  const { account, active, url } = current;
  const edit = async () => {
    const submit = (/** @type {Record<string, string>} */ values) => change(path, settingsOf(values), "PATCH");
    if (await ask("Edit the endpoint", settingFields(current), { verb: "Save", submit })) return "Saved.";
  };
  const rotate = async () => {
    const overlap = field("Overlap", { name: "overlap", value: "24h" }, "How long the old secret signs too.");
    const submit = (/** @type {Record<string, string>} */ values) => change(`${path}/rotate`, values);
    if (await ask("Rotate the secret", [secretField(), overlap], { verb: "Rotate", submit })) return "Rotated.";
  };
  const toggle = async () => {
    if (active && !(await confirmed(`Disable ${url}?`, "It misses the events that arrive meanwhile.", "Disable"))) return;
    await change(path, { active: !active }, "PATCH");
  };
  const remove = async () => {
    if (!(await confirmed(`Delete ${url}?`, "What is pending or dead for it is discarded.", "Delete"))) return;
    await change(path, {}, "DELETE");
    location.hash = href("endpoints", { account });
  };
  return [
    button("Send a test", () => change(`${path}/test`).then(() => "Queued a test event."), { disabled: !active }),
    button("Edit", edit),
    button("Rotate secret", rotate),
    button(active ? "Disable" : "Enable", toggle),
    button("Delete", remove),
  ];
}

/**
 * @param {Api.EndpointAttempt[]} attempts
 * @param {string} destination
 */
function attemptList(attempts, destination) {
  if (!attempts.length) return h("p", { class: "muted" }, "Nothing has been sent to it yet.");
  /** @param {Api.EndpointAttempt} attempt */
  const traced = ({ object }) =>
    remarked(h("a", { href: href("trace", { id: object.name, destination }) }, idText(object.id)), whereFrom(object));
  return table(attempts, (it) => `${it.delivery_id} ${it.started}`, [
    { name: "Started", cell: (it) => instant(it.started) },
    { name: "Object", kind: "lead", cell: traced },
    { name: "Result", cell: (it) => badge(...RESULTS[it.result]) },
    { name: "Attempt", kind: "number", cell: (it) => String(it.attempt) },
    { name: "Took", kind: "number", cell: (it) => duration(it.took_ms) },
    { name: "Reply", kind: "wide", cell: replyCell },
  ]);
}

/** @param {import("../lib/route.js").Visit} visit */
export function endpoint({ query: { account = "", id = "" }, signal }) {
  const path = `${endpointsPath(account)}/${encodeURIComponent(id)}`;
  const view = live(signal, {
    /** @returns {Promise<[Api.Endpoint, {attempts: Api.EndpointAttempt[]}]>} */
    load: () => Promise.all([get(path, {}, signal), get(`${path}/attempts`, {}, signal)]),
    everyMs: () => 2000,
    show: ([found, { attempts }]) => [
      heading(found.url, found.description, actions(found, path)),
      h("section", { class: "card" }, facts([
        ["State", endpointBadge(found)],
        ["Account", h("a", { href: href("endpoints", { account }) }, idText(account))],
        ["Id", idText(id)],
        ["Events", eventTypes(found)],
        ["Created", instant(found.created)],
        ["Old secret signs until", found.overlap_until && instant(found.overlap_until)],
      ])),
      card("Latest attempts",
        h("a", { class: "button quiet", href: href("dead", { destination: found.destination }) }, "Its dead letters"),
        attemptList(attempts, found.destination)),
    ],
  });
  return view.element;
}
