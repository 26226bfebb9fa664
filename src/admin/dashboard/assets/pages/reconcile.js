// The jobs that compare the sender's records with the user's, and their runs.

import { change, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { button } from "../parts/actions.js";
import { confirmed } from "../parts/dialogs.js";
import { badge, card, empty, heading, remarked, table } from "../parts/blocks.js";
import { tally } from "../parts/cells.js";
import { live } from "../parts/live.js";
import { countdown, instant } from "../parts/times.js";

const EXAMPLE = `[reconcile.subscriptions]
source = "stripe"
theirs = { list = "subscriptions" }
ours = { postgres = "\${DATABASE_URL}", query = "SELECT id, status FROM subscriptions" }
fields = ["status"]
every = "24h"`;

/**
 * @param {Api.Job} job
 * @param {boolean} repair
 */
async function start({ name }, repair) {
  const consequence = "For each missing or mismatched row, the sender's current state is delivered as a repair.";
  if (repair && !(await confirmed(`Run ${name} and repair?`, consequence, "Run and repair", "primary"))) return;
  await change(`reconcile/${encodeURIComponent(name)}/runs`, { repair });
  return `Started ${name}.`;
}

/** @param {Api.Run} run */
function verdict({ error, correct, counts, repaired }) {
  if (!counts) return remarked(badge("warn", "could not run"), error);
  const differences = plural(counts.missing + counts.extra + counts.mismatched, "difference");
  return remarked(correct ? badge("good", "correct") : badge("bad", differences),
    !!repaired && `${plural(repaired, "repair")} queued`);
}

/** @param {Api.Job} job */
function schedule({ progress, every_ms, next_run }) {
  if (progress) {
    const { stage, theirs, ours, done, total } = progress;
    return [badge("busy", stage), total ? `${count(done)} of ${count(total)}` : `${count(theirs)} of theirs, ${count(ours)} of ours`];
  }
  return h("small", {}, every_ms && next_run ? [`Every ${duration(every_ms)}, next `, countdown(next_run)] : "Runs when asked");
}

/** @param {Api.Job} job */
function jobCard(job) {
  const options = { about: job.name, disabled: job.running !== null };
  /** @param {Api.Run} run */
  const opening = (run) => (run.counts
    ? h("a", { href: href("report", { job: job.name, run: run.id }) }, "Report of ", instant(run.started))
    : instant(run.started));
  return card(job.name,
    [
      schedule(job),
      button("Run", () => start(job, false), { ...options, icon: "play" }),
      job.can_repair && button("Run and repair", () => start(job, true), options),
    ],
    job.runs.length === 0 ? h("p", { class: "muted" }, "It has not finished a run yet.") : table(job.runs, ({ id }) => id, [
      { name: "Run", kind: "lead", cell: (it) => remarked(opening(it), it.scheduled ? "on schedule" : "by hand") },
      { name: "Result", kind: "wide", cell: verdict },
      { name: "Their records", kind: "number", cell: ({ counts }) => counts && count(counts.theirs) },
      { name: "Missing", kind: "number", cell: ({ counts }) => counts && tally(counts.missing) },
      { name: "Extra", kind: "number", cell: ({ counts }) => counts && tally(counts.extra) },
      { name: "Mismatched", kind: "number", cell: ({ counts }) => counts && tally(counts.mismatched) },
      { name: "Set aside", kind: "number", cell: (it) => it.counts && tally(it.set_aside) },
    ]));
}

/** @param {import("../lib/route.js").Visit} visit */
export function reconcile({ signal }) {
  const view = live(signal, {
    /** @returns {Promise<{jobs: Api.Job[]}>} */
    load: () => get("reconcile", {}, signal),
    everyMs: (data) => (data?.jobs.some(({ running }) => running) ? 1000 : 5000),
    show: ({ jobs }) => (jobs.length
      ? jobs.map(jobCard)
      : empty("reconcile", "No reconcile jobs",
        "A 200 shows only that a handler ran. A job proves that your rows match the sender's records.", EXAMPLE)),
  });
  return [heading("Reconcile", "Your rows against the sender's own records, by id."), view.element];
}
