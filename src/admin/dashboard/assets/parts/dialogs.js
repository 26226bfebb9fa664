// Questions that must be answered before the page goes on.

import { h, patch } from "../lib/dom.js";
import { button, messageOf } from "./actions.js";
import { notice } from "./blocks.js";

/**
 * Escape, Cancel and leaving the page all decline. A refusal from `submit` shows in the dialog.
 * @param {string} title
 * @param {import("../lib/dom.js").Child} content
 * @param {{verb: string, style?: string, submit?: (values: Record<string, string>) => Promise<unknown>}} action
 * @returns {Promise<boolean>}
 */
export function ask(title, content, { verb, style = "primary", submit }) {
  const problem = h("div", { role: "alert" });
  const agree = h("button", { class: `button ${style}` }, verb);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (agree.ariaBusy) return;
    agree.ariaBusy = "true";
    try {
      await submit?.(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()])));
      dialog.close("agreed");
    } catch (error) {
      patch(problem, notice("bad", messageOf(error)));
    }
    agree.ariaBusy = null;
  };
  /** @type {HTMLFormElement} */
  const form = h("form", { class: "stack", onsubmit },
    h("h2", { id: "question" }, title),
    content,
    problem,
    h("div", { class: "actions" }, button("Cancel", () => dialog.close()), agree));
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);
  addEventListener("hashchange", () => dialog.close(), { once: true });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "agreed");
    };
  });
}

/**
 * Asks before a step that cannot be undone. The focus starts on Cancel.
 * @param {string} question
 * @param {string} consequence
 * @param {string} verb
 * @param {"danger" | "primary"} [style]
 */
export function confirmed(question, consequence, verb, style = "danger") {
  return ask(question, h("p", { class: "muted" }, consequence), { verb, style });
}

/**
 * @param {string} label
 * @param {import("../lib/dom.js").Attributes} attributes
 * @param {string} [hint]
 */
export function field(label, attributes, hint) {
  const input = h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
  return h("label", {}, label, input, hint && h("small", {}, hint));
}
