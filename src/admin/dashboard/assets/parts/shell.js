// What surrounds every page: navigation, search, the theme and signing out.

import { apiEvents } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { short } from "../lib/format.js";
import { href } from "../lib/route.js";
import { knownStatus, readStatus } from "../lib/status.js";
import { switchTheme } from "../lib/theme.js";
import { toasts } from "./actions.js";
import { badge } from "./blocks.js";
import { icon } from "./icons.js";
import { live } from "./live.js";
import { keepTicking } from "./times.js";

/**
 * @typedef {object} Page
 * @property {string} path
 * @property {string} title
 * @property {import("./icons.js").IconName} [icon] Only pages with one are in the navigation.
 * @property {string} [under] The path that the navigation marks for it.
 * @property {(visit: import("../lib/route.js").Visit) => import("../lib/dom.js").Child} show
 */

export function brand() {
  return h("a", { class: "brand", href: href("") },
    h("img", { src: "assets/icon.svg", alt: "", width: 24, height: 24 }), "Trailhook");
}

/** @param {AbortSignal} signal */
function searchForm(signal) {
  const label = "Find an object or event by id";
  const input = h("input", { placeholder: label, "aria-label": label, autocapitalize: "off", spellcheck: "false" });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    input.focus();
    input.select();
  }, { signal });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) location.hash = href("search", { q: input.value.trim() });
  };
  return h("form", { class: "search", role: "search", onsubmit },
    icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
}

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} label
 * @param {() => void} onclick
 */
function tool(picture, label, onclick) {
  return h("button", { class: "button quiet", title: label, "aria-label": label, onclick }, icon(picture));
}

/**
 * Takes over the document's body.
 * @param {Page[]} pages
 * @param {AbortSignal} signal Ends with the session.
 * @param {() => void} signOut
 */
export function shell(pages, signal, signOut) {
  const [nav, footer] = [h("nav", { "aria-label": "Pages" }), h("footer")];
  const main = h("main", { class: "stack", tabindex: -1 });
  /** @type {Page | undefined} */
  let current;

  function drawSide() {
    const status = knownStatus();
    patch(nav, pages.map(({ path, title, icon: picture }) => picture &&
      h("a", { href: href(path), "aria-current": path === (current?.under ?? current?.path) && "page" },
        icon(picture),
        title,
        path === "pending" && !!status?.pending && badge("plain", short(status.pending)),
        path === "dead" && !!status?.dead && badge("bad", short(status.dead)))));
    patch(footer, status && h("small", {}, `Version ${status.version}`));
  }

  apiEvents.addEventListener("status", drawSide, { signal });
  live(signal, { load: readStatus, show: () => null, everyMs: () => 3000 });
  keepTicking(signal);
  document.body.replaceChildren(
    h("button", { class: "button skip unseen", onclick: () => main.focus() }, "Skip to the page"),
    h("div", { class: "shell" },
      h("div", { class: "side" }, h("div", {}, brand(), nav, footer)),
      h("header", { class: "top" },
        searchForm(signal),
        tool("theme", "Switch between light and dark", switchTheme),
        tool("leave", "Sign out", signOut)),
      main),
    toasts,
  );

  return {
    /**
     * @param {Page} page
     * @param {import("../lib/dom.js").Child} content
     */
    show(page, content) {
      const [isFirst, focused] = [!current, document.activeElement?.id];
      current = page;
      document.title = `${page.title} · Trailhook`;
      drawSide();
      main.replaceChildren(h("div", { class: "stack" }, content));
      if (isFirst) return;
      // A filter keeps the focus while the list under it changes.
      ((focused && document.getElementById(focused)) || main).focus({ preventScroll: true });
      scrollTo(0, 0);
    },
  };
}
