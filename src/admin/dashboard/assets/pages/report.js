// One reconcile run: each difference, with both values and its trace.

import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { parseQuoting } from "../lib/json.js";
import { href } from "../lib/route.js";
import { badge, card, figures, heading, notice, remarked, table } from "../parts/blocks.js";
import { idText } from "../parts/cells.js";
import { live } from "../parts/live.js";

/** @typedef {{id: string, theirs?: Api.Values | null, ours?: Api.Values | null}} Row */

/** @param {string[]} path */
function isValue([first, second, third, fourth, fifth]) {
  const isCompared = first === "mismatched" && (third === "theirs" || third === "ours") && fourth !== undefined;
  return isCompared || (second === "details" && fourth === "values" && fifth !== undefined);
}

/** @param {Api.Values | null | undefined} values */
function valuesCell(values) {
  return Object.entries(values ?? {}).map(([field, value]) =>
    h("code", { class: "clamped", title: value }, h("span", { class: "muted" }, `${field}: `), value));
}

/** @param {Api.Detail | undefined} detail */
function storyCell(detail) {
  return detail?.story && remarked(detail.story,
    detail.repair && badge(detail.repair === "queued" ? "good" : "warn", `repair: ${detail.repair}`));
}

/** @param {Api.Report} report */
function differences({ missing, extra, mismatched, counts, run }) {
  const details = new Map(Object.entries(run.details));
  /** @param {Row} row */
  const idCell = ({ id }) => {
    const traced = details.get(id)?.trace;
    return traced ? h("a", { href: href("trace", { id: traced }) }, idText(id)) : idText(id);
  };
  /** @type {(title: string, meaning: string, rows: Row[], total: number) => import("../lib/dom.js").Child} */
  const list = (title, meaning, rows, total) => rows.length > 0 && card(title, h("small", {}, meaning),
    table(rows, ({ id }) => id, [
      { name: "Id", kind: "lead", cell: idCell },
      rows.some(({ theirs }) => theirs) && { name: "Theirs", kind: "wide", cell: ({ theirs }) => valuesCell(theirs) },
      rows.some(({ ours }) => ours) && { name: "Ours", kind: "wide", cell: ({ ours }) => valuesCell(ours) },
      { name: "What happened", kind: "wide", cell: ({ id }) => storyCell(details.get(id)) },
    ]),
    total > rows.length && h("footer", {}, `The first ${count(rows.length)} of ${count(total)}. The command lists them all.`));
  return [
    list("Mismatched", "Both have it, with other values", mismatched, counts.mismatched),
    list("Missing", "Only the sender has it", missing.map((id) => ({ id, theirs: details.get(id)?.values })), counts.missing),
    list("Extra", "Only you have it", extra.map((id) => ({ id, ours: details.get(id)?.values })), counts.extra),
    list("Set aside", "Still changing, so not judged", run.set_aside.map((id) => ({ id })), run.set_aside_count),
  ];
}

/** @param {Api.Report} report */
function totals({ counts: { theirs, ours, missing, extra, mismatched } }) {
  /** @type {(label: string, value: number, note: string) => Parameters<typeof figures>[0][0]} */
  const difference = (label, value, note) => ({ label, value: count(value), note, tone: value > 0 && "bad" });
  return figures([
    { label: "Their records", value: count(theirs), note: `against ${count(ours)} of ours` },
    difference("Mismatched", mismatched, "with other values"),
    difference("Missing", missing, "from our rows"),
    difference("Extra", extra, "in our rows"),
  ]);
}

/** @param {import("../lib/route.js").Visit} visit */
export function report({ query: { job = "", run = "" }, signal }) {
  const view = live(signal, {
    /** @returns {Promise<Api.Report>} */
    load: async () => {
      const reply = await request(`reconcile/${encodeURIComponent(job)}/runs/${encodeURIComponent(run)}`, { signal });
      return parseQuoting(await reply.text(), isValue);
    },
    show: (found) => [
      found.correct && notice("good", "Nothing is missing, extra or mismatched."),
      found.run.notes.map((note) => notice("warn", note)),
      totals(found),
      differences(found),
      h("small", {}, `Compared: ${found.compared.join(", ") || "ids only"}.`,
        found.run.excluded > 0 && ` ${plural(found.run.excluded, "record")} excluded.`,
        found.run.cleared > 0 && ` ${plural(found.run.cleared, "difference")} had gone at the recheck.`),
    ],
  });
  return [
    heading(`Report on ${job}`, "An id links to the trace of its events, if any arrived.",
      h("a", { class: "button", href: href("reconcile") }, "All runs")),
    view.element,
  ];
}
