// The admin token. It is never in a cookie, so the browser never sends it by itself.

const KEY = "trailhook.token";

export function token() {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/**
 * @param {string} value
 * @param {boolean} remember Whether it outlasts this tab.
 */
export function keepToken(value, remember) {
  (remember ? localStorage : sessionStorage).setItem(KEY, value);
}

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/** Takes the token of a `#token=…` link out of the address bar. */
export function takeLinkedToken() {
  if (!location.hash.startsWith("#token=")) return null;
  // In a form's encoding, + would be a space.
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", "#/");
  return linked;
}
