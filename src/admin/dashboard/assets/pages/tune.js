// What should my window be?

import { tradeoffChart } from "../charts/tradeoff.js";
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent, plural } from "../lib/format.js";
import { queryString } from "../lib/route.js";
import { button, copyButton } from "../parts/actions.js";
import { badge, card, empty, heading, remarked, table } from "../parts/blocks.js";
import { filters, SINCE, sinceTime, sourceField } from "../parts/filters.js";
import { live } from "../parts/live.js";
import { instant } from "../parts/times.js";

/** @type {Record<Api.Series["advice"], [import("../parts/blocks.js").Tone, string]>} */
const ADVICE = {
  change: ["busy", "change it"],
  keep: ["good", "keep it"],
  too_little_traffic: ["plain", "too little traffic"],
  no_bursts: ["plain", "no bursts"],
  never_collapses: ["plain", "never collapses"],
};

/**
 * @param {Response} reply Lines of progress, and then the report.
 * @param {HTMLProgressElement} bar
 * @returns {Promise<Api.Tuning>}
 */
async function readTuning(reply, bar) {
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; (chunk = (await reader?.read())?.value);) {
    const lines = (unfinished + chunk).split("\n");
    unfinished = lines.pop() ?? "";
    for (const { progress, report, error } of lines.map((line) => JSON.parse(line))) {
      if (error) throw new Error(error);
      if (report) return report;
      bar.value = progress;
    }
  }
  throw new Error("The server stopped before it had finished");
}

/** @param {Api.Series} series */
function nameOf({ source, types }) {
  return `${source}: ${types.join(", ") || "(no type)"}`;
}

/** @param {Api.Point} point */
function setting({ window_ms, saved, delay_p50_ms }) {
  return remarked(duration(window_ms), `saves ${percent(saved)}, adds ${duration(delay_p50_ms)}`);
}

/** @param {Api.Series} series */
function detail(series) {
  const { advice, summary, curve, current } = series;
  const windows = table(curve, (it) => `${it.window_ms} ${it.max_wait_ms}`, [
    { name: "Window", cell: (it) => duration(it.window_ms) },
    { name: "Max wait", cell: (it) => duration(it.max_wait_ms) },
    { name: "Syncs", kind: "number", cell: (it) => count(it.syncs) },
    { name: "Saved", kind: "number", cell: (it) => percent(it.saved) },
    { name: "Delay p50", kind: "number", cell: (it) => duration(it.delay_p50_ms) },
    { name: "Delay p99", kind: "number", cell: (it) => duration(it.delay_p99_ms) },
  ], (it) => it.window_ms === current.window_ms && it.max_wait_ms === current.max_wait_ms);
  return card(nameOf(series), badge(...ADVICE[advice]),
    h("p", {}, summary),
    curve.length > 0 && [tradeoffChart(series), h("details", {}, h("summary", {}, "Every window that was tried"), windows)]);
}

/** @param {Api.Tuning} tuning */
function basis({ events, replayed, from, to, truncated }) {
  return h("footer", {}, h("span", {},
    `From ${plural(events, "event")}`,
    from && to && [", ", instant(from), " to ", instant(to)],
    replayed < events && `, scaled up from a sample of ${count(replayed)}`,
    truncated ? ". Older history was not read." : "."));
}

/** @param {import("../lib/route.js").Visit} visit */
export function tune({ query, signal }) {
  const bar = h("progress", { value: 0, "aria-label": "Progress" });
  /** @type {string | undefined} */
  let chosen;
  /** @param {Api.Series} series */
  const choose = (series) => {
    chosen = nameOf(series);
    view.redraw();
    scrollTo(0, 0);
  };
  const view = live(signal, {
    load: async () => {
      const wanted = queryString({ source: query.source, since: sinceTime(query.since) });
      return readTuning(await request(`tune/stream${wanted}`, { signal }), bar);
    },
    waiting: ["Replaying history under other windows…", bar],
    show: (tuning) => {
      const { series: all, toml } = tuning;
      const shown = all.find((it) => nameOf(it) === chosen) ?? all.find((it) => it.recommended) ?? all[0];
      if (!shown) return empty("tune", "No traffic to learn from", "Come back when real webhooks have been arriving for a while.");
      return [
        detail(shown),
        card("Event types", null, table(all, nameOf, [
          { name: "Type", kind: "lead", cell: (it) => remarked(it.types.join(", "), it.source) },
          { name: "Events", kind: "number", cell: (it) => count(it.events) },
          { name: "Window now", cell: (it) => setting(it.current) },
          { name: "Recommended", cell: (it) => (it.recommended ? setting(it.recommended) : badge(...ADVICE[it.advice])) },
          {
            name: "Actions",
            kind: "buttons",
            cell: (it) => h("div", { class: "actions" }, button("Show", () => choose(it), { about: nameOf(it) })),
          },
        ], (it) => it === shown), basis(tuning)),
        toml && card("To add to trailhook.toml", copyButton(toml, "the TOML"), h("pre", { tabindex: 0 }, toml)),
      ];
    },
  });
  return [
    heading("Tune", "Your own traffic, replayed under other windows: syncs saved against delay added.",
      button("Run again", view.refresh, { icon: "retry" })),
    filters("tune", query, [sourceField(), SINCE]),
    view.element,
  ];
}
