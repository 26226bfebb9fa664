// A payload, as text.

import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { isJson, prettyTokens } from "../lib/json.js";
import { button, copyButton } from "./actions.js";
import { card } from "./blocks.js";

/** @param {Api.Body} body */
function layOut({ text, truncated }) {
  if (truncated ? !/^\s*(\[\s*)?\{\s*"/.test(text) : !isJson(text)) return text;
  return [...prettyTokens(text)].map((token) =>
    (token.kind === "layout" ? token.text : h("span", { class: token.kind }, token.text)));
}

/** @param {Api.Body} body */
async function download({ ref }) {
  const content = await (await request(`payloads/${encodeURIComponent(ref)}`)).arrayBuffer();
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href: url, download: `${ref}.txt` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/**
 * Copy and Download give the body as it is stored, whatever the layout.
 * @param {string} title
 * @param {Api.Body} body
 * @param {import("../lib/dom.js").Child} [remark]
 */
export function bodyCard(title, body, remark) {
  const what = `the ${title.toLowerCase()}`;
  return card(title,
    [
      h("small", {}, bytes(body.size)),
      !body.truncated && copyButton(body.text, what),
      button("Download", () => download(body), { icon: "download", about: what, style: "quiet" }),
    ],
    h("pre", { class: "body", tabindex: 0, role: "group", "aria-label": title, "data-key": body.ref }, layOut(body)),
    body.truncated && h("footer", {}, "Only the start is shown. Download it to see the rest."),
    remark && h("footer", {}, remark),
    body.headers.length > 0 && h("details", {},
      h("summary", {}, "Headers"),
      h("pre", {}, body.headers.map(([name, value]) => [h("span", { class: "name" }, name), `: ${value}\n`]))));
}
