// A form whose values are the page's address, so that a view can be linked to and gone back to.

import { now } from "../lib/clock.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { knownStatus } from "../lib/status.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {[value: string, label: string][]} [choices] Without them, the field takes text.
 * @property {string} [hint]
 */

/**
 * @param {string} any What choosing none means.
 * @param {string[]} values
 * @returns {[string, string][]}
 */
export function oneOf(any, values) {
  return [["", any], ...values.map((value) => /** @type {[string, string]} */ ([value, value]))];
}

/** @type {Field} */
export const SINCE = {
  name: "since",
  label: "Time",
  choices: [["", "Any time"], ["15m", "Last 15 minutes"], ["1h", "Last hour"], ["24h", "Last day"], ["7d", "Last week"]],
};

/**
 * The instant that a choice of `SINCE` means.
 * @param {string | undefined} choice
 */
export function sinceTime(choice) {
  const [, amount, unit = ""] = /^(\d{1,5})([mhd])$/.exec(choice ?? "") ?? [];
  const unitMs = { m: 60_000, h: 3_600_000, d: 86_400_000 }[unit];
  return unitMs ? new Date(now() - Number(amount) * unitMs).toISOString() : choice;
}

/** @returns {Field} */
export function destinationField() {
  const names = knownStatus()?.destinations.map(({ name }) => name) ?? [];
  return { name: "destination", label: "Destination", choices: oneOf("All", names) };
}

/** @returns {Field} */
export function sourceField() {
  const names = knownStatus()?.sources.map(({ name }) => name) ?? [];
  return { name: "source", label: "Source", choices: oneOf("All", names) };
}

/**
 * Links to a list's first and next pages, which keep its filters.
 * @param {string} page
 * @param {Record<string, string>} query
 * @param {string | null} next
 * @param {import("../lib/dom.js").Child} [remark]
 */
export function pager(page, query, next, remark) {
  return (next || query.cursor || remark) && h("footer", {},
    h("span", {}, remark),
    h("div", { class: "actions" },
      query.cursor && h("a", { class: "button", href: href(page, { ...query, cursor: null }) }, "First page"),
      next && h("a", { class: "button", href: href(page, { ...query, cursor: next }) }, "Next page")));
}

/**
 * @param {Field} field
 * @param {string} value
 */
function control({ name, choices, hint }, value) {
  const id = `filter-${name}`;
  if (!choices) return h("input", { id, name, value, placeholder: hint, autocapitalize: "off", spellcheck: "false" });
  const all = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  /** @param {Event & {currentTarget: HTMLSelectElement}} event */
  const onchange = (event) => event.currentTarget.form?.requestSubmit();
  return h("select", { id, name, onchange },
    all.map(([choice, label]) => h("option", { value: choice, selected: choice === value }, label)));
}

/**
 * @param {string} page
 * @param {Record<string, string>} query
 * @param {Field[]} fields
 */
export function filters(page, query, fields) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value).trim()]);
    location.hash = href(page, Object.fromEntries(values));
  };
  return h("form", { class: "filters", "aria-label": "Filters", onsubmit },
    fields.map((field) => h("label", {}, h("span", {}, field.label), control(field, query[field.name] ?? ""))),
    fields.some((field) => !field.choices) && h("button", { id: "filter", class: "button" }, "Apply"),
    fields.some((field) => query[field.name]) && h("a", { class: "button quiet", href: href(page) }, "Clear"));
}
