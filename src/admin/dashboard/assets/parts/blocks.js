// The boxes that pages are made of.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {"good" | "bad" | "warn" | "busy" | "plain"} Tone */

/**
 * @param {Child} title
 * @param {Child} lead
 * @param {Child} [actions]
 */
export function heading(title, lead, actions) {
  return h("header", { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, lead)),
    h("div", { class: "actions" }, actions));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} content
 */
export function card(title, aside, ...content) {
  return h("section", { class: "card", "data-key": title },
    h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, aside)),
    content);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Tone} tone
 * @param {Child} text
 * @param {Child} [action]
 */
export function notice(tone, text, action) {
  return h("aside", { class: `notice ${tone}`, role: "status" },
    icon(tone === "good" ? "check" : "warning"),
    h("p", {}, text),
    action);
}

/**
 * Says why there is nothing to show, and what would put something here.
 * @param {import("./icons.js").IconName} picture
 * @param {string} title
 * @param {Child} advice
 * @param {string} [example]
 */
export function empty(picture, title, advice, example) {
  return h("section", { class: "card empty", "data-key": "empty" },
    icon(picture),
    h("h2", {}, title),
    h("p", { class: "muted" }, advice),
    example && h("pre", { tabindex: 0 }, example));
}

/** @param {{label: string, value: string, note: Child, href?: string, tone?: Tone | false}[]} all */
export function figures(all) {
  return h("div", { class: "figures", "data-key": "figures" }, all.map(({ label, value, note, href, tone }) =>
    h(href ? "a" : "div", { class: "card figure", href },
      h("span", { class: "muted" }, label),
      h("strong", { class: tone }, value),
      h("small", {}, note))));
}

/** @param {[string, Child][]} all Those without a value are left out. */
export function facts(all) {
  return h("dl", { class: "facts" },
    all.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * A value with a remark under it.
 * @param {Child} value
 * @param {Child} remark
 */
export function remarked(value, remark) {
  return h("div", {}, value, remark && h("small", {}, remark));
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: Row) => Child} cell
 * @property {"number" | "lead" | "wide" | "buttons"} [kind] On a phone, a row's `lead` is its title.
 */

/**
 * On a phone, each row becomes a block of labelled values.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {(Column<Row> | false)[]} offered
 * @param {(row: Row) => boolean} [isCurrent]
 */
export function table(rows, keyOf, offered, isCurrent) {
  const columns = offered.filter((column) => column !== false);
  const head = columns.map(({ name, kind }) =>
    h("th", { scope: "col", class: kind }, h("span", { class: kind === "buttons" && "unseen" }, name)));
  const body = rows.map((row) =>
    h("tr", { "data-key": keyOf(row), "aria-current": isCurrent?.(row) && "true" },
      columns.map(({ name, kind, cell }) => h("td", { class: kind, "data-label": name }, cell(row)))));
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}
