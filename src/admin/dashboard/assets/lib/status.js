// The newest status, which the navigation and the filters share with whichever page read it.

import { apiEvents, get } from "./api.js";
import { setClock } from "./clock.js";

/** @type {Api.Status | undefined} */
let known;

export function knownStatus() {
  return known;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Api.Status>}
 */
export async function readStatus(signal) {
  const status = await get("status", {}, signal);
  known = status;
  setClock(status.now);
  apiEvents.dispatchEvent(new Event("status"));
  return status;
}
