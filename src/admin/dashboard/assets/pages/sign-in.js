// Takes the admin token.

import { hasCode, request } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { keepToken } from "../lib/session.js";
import { messageOf } from "../parts/actions.js";
import { notice } from "../parts/blocks.js";
import { brand } from "../parts/shell.js";

/**
 * Why a token cannot be used, if it cannot. This asks for nothing from the store, which may be down.
 * @param {string} token
 */
export function refusalOf(token) {
  return request("openapi.json", { method: "HEAD" }, token).then(
    () => undefined,
    (error) => (hasCode(error, "unauthorized") ? "That is not this server's token." : `${messageOf(error)}.`));
}

/**
 * @param {() => void} signedIn
 * @param {string} [why] What ended the last session.
 */
export function signIn(signedIn, why) {
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const remember = h("input", { type: "checkbox" });
  const problem = h("div", { role: "alert" }, why && notice("bad", why));
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    const offered = token.value.trim();
    const refusal = await refusalOf(offered);
    patch(problem, refusal && notice("bad", refusal));
    if (refusal) return token.select();
    keepToken(offered, remember.checked);
    signedIn();
  };
  return h("main", { class: "sign-in" },
    h("form", { class: "card stack", onsubmit },
      brand(),
      h("h1", {}, "Sign in"),
      problem,
      h("label", {}, "Admin token", token),
      h("label", { class: "check" }, remember, "Stay signed in on this browser"),
      h("button", { class: "button primary" }, "Sign in"),
      h("small", {}, "The token is ", h("code", {}, "admin_token"), " in the configuration. ",
        "Without that setting, the server makes one, and its log names the file that holds it.")));
}
