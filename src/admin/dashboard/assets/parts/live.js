// A part of a page that loads its data, says so meanwhile, and keeps it fresh.

import { apiEvents } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { button, messageOf } from "./actions.js";
import { notice } from "./blocks.js";

/** The wait between loads is at least this many times a load's length, so a slow server is left alone. */
const REST = 4;

/**
 * @template T
 * @param {AbortSignal} signal
 * @param {object} options
 * @param {(signal: AbortSignal) => Promise<T>} options.load
 * @param {(data: T) => import("../lib/dom.js").Child} options.show
 * @param {(data?: T) => number} [options.everyMs] Without it, the data loads once. With `Infinity`, it
 *   loads again only after an action.
 * @param {import("../lib/dom.js").Child} [options.waiting] What the reader is waiting for.
 */
export function live(signal, { load, show, everyMs, waiting = "Loading…" }) {
  const element = h("div", { class: "stack" }, h("p", { class: "loading", role: "status" }, waiting));
  /** @type {{data: T} | undefined} */
  let loaded;
  /** @type {string | undefined} */
  let failure;
  let timer = 0;
  let latest = 0;

  function redraw() {
    const stale = loaded ? " What is below may be out of date." : "";
    patch(element, [
      failure && notice("bad", failure.replace(/\.?$/, ".") + stale, button("Try again", refresh)),
      loaded && show(loaded.data),
    ]);
  }

  async function refresh() {
    const [turn, started] = [++latest, performance.now()];
    clearTimeout(timer);
    const [result] = await Promise.allSettled([load(signal)]);
    if (signal.aborted || turn !== latest) return;
    failure = result.status === "rejected" ? messageOf(result.reason) : undefined;
    if (result.status === "fulfilled") loaded = { data: result.value };
    const wait = Math.max(everyMs?.(loaded?.data) ?? Infinity, REST * (performance.now() - started));
    if (wait < Infinity) timer = setTimeout(poll, wait);
    redraw();
  }

  function poll() {
    if (signal.aborted) return;
    if (document.hidden) document.addEventListener("visibilitychange", poll, { once: true, signal });
    else void refresh();
  }

  if (everyMs) apiEvents.addEventListener("changed", refresh, { signal });
  void refresh();
  return { element, refresh, redraw };
}
