// Buttons that change something, the question before, and the word after.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {unknown} error */
export function messageOf(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}

/**
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
function toast(text, tone) {
  const shown = h("p", { class: `toast ${tone}` }, icon(tone === "good" ? "check" : "warning"), h("span", {}, text));
  toasts.replaceChildren(shown);
  setTimeout(() => shown.remove(), tone === "good" ? TOAST_MS : 3 * TOAST_MS);
}

/**
 * A button that runs one action at a time, and reports what that returns or throws.
 * @param {string} label
 * @param {() => Promise<string | void> | void} action
 * @param {{icon?: import("./icons.js").IconName, about?: string, style?: string, pressed?: boolean, disabled?: boolean}} [options]
 *   `about` completes the label for a screen reader.
 */
export function button(label, action, options = {}) {
  /** @param {Event & {currentTarget: HTMLElement}} event */
  const onclick = async ({ currentTarget: pressed }) => {
    if (pressed.ariaBusy || options.disabled) return;
    pressed.ariaBusy = "true";
    try {
      const said = await action();
      if (said) toast(said, "good");
    } catch (error) {
      toast(messageOf(error), "bad");
    }
    pressed.ariaBusy = null;
  };
  const attributes = {
    type: "button",
    class: `button ${options.style ?? ""}`,
    "aria-label": options.about && `${label} ${options.about}`,
    "aria-pressed": options.pressed?.toString(),
    // Unlike `disabled`, this lets the button keep the focus.
    "aria-disabled": options.disabled && "true",
    onclick,
  };
  return h("button", attributes, options.icon && icon(options.icon), label);
}

/**
 * @param {string} text
 * @param {string} what
 */
export function copyButton(text, what) {
  const copy = async () => {
    if (!isSecureContext) throw new Error("Browsers copy only on HTTPS and localhost. Select the text instead.");
    await navigator.clipboard.writeText(text);
    return `Copied ${what}.`;
  };
  return button("Copy", copy, { icon: "copy", about: what, style: "quiet" });
}
