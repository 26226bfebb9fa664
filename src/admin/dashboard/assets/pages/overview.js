// Is anything stuck?

import { ratesChart } from "../charts/rates.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, percent, plural, roughly } from "../lib/format.js";
import { href } from "../lib/route.js";
import { readStatus } from "../lib/status.js";
import { button } from "../parts/actions.js";
import { badge, card, empty, figures, heading, notice, remarked, table } from "../parts/blocks.js";
import { tally } from "../parts/cells.js";
import { live } from "../parts/live.js";
import { flush, setPaused } from "../parts/steer.js";

/** Work that is overdue by less is not worth a warning. */
const BEHIND_MS = 30_000;
const SPANS = { "5 min": 300, "1 h": 3600, "24 h": 86_400 };

/**
 * @param {Api.Destination} destination
 * @returns {{tone: import("../parts/blocks.js").Tone, word: string, trouble?: string}}
 */
function health({ held, paused, down, backlog_age_ms, dead }) {
  if (held) return { tone: "warn", word: "held", trouble: "has left the configuration" };
  if (paused) return { tone: "warn", word: "paused", trouble: "is paused" };
  if (down) return { tone: "bad", word: "down", trouble: "cannot be reached" };
  if (backlog_age_ms > BEHIND_MS) return { tone: "warn", word: "behind", trouble: `is ${roughly(backlog_age_ms)} behind` };
  return dead ? { tone: "warn", word: "needs a look" } : { tone: "good", word: "healthy" };
}

/** @param {Api.Destination} destination */
function warning(destination) {
  const { name, pending } = destination;
  const { tone, trouble } = health(destination);
  return trouble && notice(tone,
    [h("b", {}, name), ` ${trouble}, with ${plural(pending, "delivery", "deliveries")} pending.`],
    pending > 0 && h("a", { class: "button", href: href("pending", { destination: name }) }, "Show"));
}

/** @param {Api.Status} status */
function totals({ received, delivered, collapsed, stale, pending, running, dead }) {
  const saved = collapsed + stale;
  return figures([
    { label: "Received", value: count(received), note: `${count(delivered)} syncs delivered`, href: href("events") },
    {
      label: "Syncs saved",
      value: count(saved),
      note: saved ? `${percent(saved / (saved + delivered))} fewer calls` : "No burst has collapsed yet",
      href: href("tune"),
    },
    { label: "Pending", value: count(pending), note: `${count(running)} running now`, href: href("pending") },
    {
      label: "Dead letters",
      value: count(dead),
      note: dead ? "To retry or discard" : "Nothing to do",
      href: href("dead"),
      tone: dead > 0 && "bad",
    },
  ]);
}

/** @param {Api.Destination[]} all */
function destinations(all) {
  return card("Destinations", null, table(all, ({ name }) => name, [
    { name: "Name", kind: "lead", cell: ({ name }) => h("b", {}, name) },
    { name: "State", cell: (it) => badge(health(it).tone, health(it).word) },
    { name: "Pending", kind: "number", cell: (it) => tally(it.pending, href("pending", { destination: it.name })) },
    { name: "Delivered", kind: "number", cell: (it) => tally(it.delivered) },
    { name: "Saved", kind: "number", cell: (it) => tally(it.collapsed + it.stale) },
    { name: "Failed attempts", kind: "number", cell: (it) => tally(it.failed) },
    { name: "Dead", kind: "number", cell: (it) => tally(it.dead, href("dead", { destination: it.name }), "bad") },
    {
      name: "Actions",
      kind: "buttons",
      cell: ({ name, paused }) => h("div", { class: "actions" },
        button(paused ? "Resume" : "Pause", () => setPaused(name, !paused), { icon: paused ? "play" : "pause", about: name }),
        button("Flush", () => flush({ destination: name }), { icon: "flush", about: name })),
    },
  ]));
}

/** @param {Api.Source} source */
function refusals({ rejected }) {
  const reasons = Object.entries(rejected).map(([reason, times]) => `${count(times)} ${reason.replaceAll("_", " ")}`);
  return remarked(tally(Object.values(rejected).reduce((sum, times) => sum + times, 0), undefined, "warn"),
    reasons.join(", "));
}

/** @param {Api.Source[]} all */
function sources(all) {
  return card("Sources", null, table(all, ({ name }) => name, [
    { name: "Name", kind: "lead", cell: ({ name }) => h("b", {}, name) },
    { name: "Provider", cell: (it) => it.provider ?? badge("warn", "removed") },
    { name: "Window", kind: "number", cell: (it) => it.window_ms !== null && duration(it.window_ms) },
    { name: "Max wait", kind: "number", cell: (it) => it.max_wait_ms !== null && duration(it.max_wait_ms) },
    { name: "Received", kind: "number", cell: (it) => tally(it.received, href("events", { source: it.name })) },
    { name: "Duplicates", kind: "number", cell: (it) => tally(it.duplicate) },
    { name: "Filtered", kind: "number", cell: (it) => tally(it.filtered) },
    { name: "Refused here", kind: "number", cell: refusals },
  ]));
}

/** @param {import("../lib/route.js").Visit} visit */
export function overview({ signal }) {
  let span = SPANS["5 min"];
  /** @returns {HTMLElement[]} */
  const spans = () => Object.entries(SPANS).map(([label, seconds]) => {
    const choose = () => {
      span = seconds;
      return view.refresh();
    };
    return button(label, choose, { style: "quiet", pressed: seconds === span });
  });
  const view = live(signal, {
    load: () => Promise.all([readStatus(signal), get("readings", { seconds: span }, signal)]),
    everyMs: () => 2000,
    show: ([status, { readings }]) => [
      status.destinations.map(warning),
      totals(status),
      status.received
        ? card("Events a second", spans(), ratesChart(readings))
        : empty("overview", "No webhooks yet", "Point a sender at its source's path, or send a test burst.",
          `POST /hooks/${status.sources[0]?.name ?? "SOURCE"}\n\ntrailhook send --count 5`),
      destinations(status.destinations),
      sources(status.sources),
      h("small", {}, "Store: ", h("code", {}, status.store), `. History takes ${bytes(status.history_bytes)} of `,
        `${bytes(status.history_max_bytes)}, and is kept for ${duration(status.retention_ms)}.`),
    ],
  });
  return [heading("Overview", "What came in, what went out, and whether anything is stuck."), view.element];
}
