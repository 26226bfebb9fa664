// The admin API. The token travels here, in one header, and nowhere else.

import { queryString } from "./route.js";
import { token } from "./session.js";

/** Tells of `refused`, when the token no longer holds, and of `changed`, after each action. */
export const apiEvents = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {string} code
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 * @returns {error is ApiError}
 */
export function hasCode(error, code) {
  return error instanceof ApiError && error.code === code;
}

/**
 * @param {string} path Below `/api/`.
 * @param {RequestInit} [options]
 * @param {string | null} [candidate] A token to try instead of the session's.
 */
export async function request(path, options = {}, candidate = null) {
  // A header takes bytes, and the server reads them as UTF-8.
  const bearer = String.fromCharCode(...new TextEncoder().encode(candidate ?? token() ?? ""));
  const headers = { authorization: `Bearer ${bearer}`, "content-type": "application/json" };
  const reply = await fetch(`api/${path}`, { ...options, headers, redirect: "error" }).catch(() => {
    throw new ApiError("Trailhook cannot be reached", "unreachable");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && candidate === null) apiEvents.dispatchEvent(new Event("refused"));
  const { error, code } = await reply.json().catch(() => ({}));
  throw new ApiError(error ?? `The server answered ${reply.status}`, code ?? (reply.status === 401 ? "unauthorized" : "unknown"));
}

/**
 * @param {string} path
 * @param {import("./route.js").Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, query, signal) {
  return (await request(path + queryString(query), { signal })).json();
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {string} [method]
 * @returns {Promise<any>}
 */
export async function change(path, body = {}, method = "POST") {
  try {
    const text = await (await request(path, { method, body: JSON.stringify(body) })).text();
    return text ? JSON.parse(text) : null;
  } finally {
    apiEvents.dispatchEvent(new Event("changed"));
  }
}

/**
 * A page of a list. The server bounds each reply's work, so this asks on while replies come back empty.
 * @param {string} path
 * @param {string} list The reply's field that holds the rows.
 * @param {import("./route.js").Query} query
 * @param {AbortSignal} signal
 */
export async function getPage(path, list, query, signal) {
  let page = await get(path, query, signal);
  while (page.next && !page[list].length) page = await get(path, { ...query, cursor: page.next }, signal);
  return page;
}
