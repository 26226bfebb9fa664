// Pages live in the fragment, as `#/events?source=stripe`, so the dashboard works under any path prefix.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/** @typedef {{query: Record<string, string>, signal: AbortSignal}} Visit `signal` ends when the page is left. */

/**
 * `?a=b`, without the empty values.
 * @param {Query} query
 */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "" && value !== false);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @param {string} page
 * @param {Query} [query]
 */
export function href(page, query = {}) {
  return `#/${page}${queryString(query)}`;
}

export function currentRoute() {
  const [, page = "", query = ""] = /^#\/([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}
