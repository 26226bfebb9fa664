// Actions that more than one page offers.

import { change } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { confirmed } from "./dialogs.js";

/**
 * @param {string} destination
 * @param {boolean} paused
 */
export async function setPaused(destination, paused) {
  await change(`destinations/${encodeURIComponent(destination)}/${paused ? "pause" : "resume"}`);
  return paused ? `Paused ${destination}. Its events are still stored.` : `Resumed ${destination}.`;
}

/** @param {{destination?: string, id?: string}} what */
export async function flush(what) {
  const question = `Run everything that waits${what.destination ? ` for ${what.destination}` : ""} now?`;
  const consequence = "Open bursts are cut short, and retries stop waiting.";
  if (!what.id && !(await confirmed(question, consequence, "Flush", "primary"))) return;
  /** @type {{objects: number, paused: string[]}} */
  const { objects, paused } = await change("flush", what);
  const held = paused.length ? ` Nothing runs at ${paused.join(", ")} until you resume it.` : "";
  return objects ? `Made ${plural(objects, "object")} due now.${held}` : "Nothing was waiting.";
}

/** @typedef {{ids?: string[], all?: boolean, since?: string, destination?: string}} DeadSelection */

/** @param {DeadSelection} selection */
export async function retryDead(selection) {
  /** @type {{retried: number, outdated: number}} */
  let { retried, outdated } = await change("dead/retry", selection);
  // Only a named letter is forced: a wider selection could by now hold letters that the reader has not seen.
  if (outdated && selection.ids) {
    if (!(await confirmedForce())) return;
    ({ retried, outdated } = await change("dead/retry", { ...selection, force: true }));
  }
  const left = outdated ? ` ${plural(outdated, "letter")} stayed dead, as newer state has been delivered.` : "";
  return `Queued ${plural(retried, "dead letter")}.${left}`;
}

export function confirmedForce() {
  const consequence = "Running this one now may put the destination back to an older state.";
  return confirmed("A newer event has been delivered", consequence, "Run it anyway");
}
