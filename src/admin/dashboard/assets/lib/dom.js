// Every element is made here, and strings only ever become text nodes or attribute values.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

const HANDLERS = ["onclick", "onchange", "onsubmit"];
/** Controls and direction overrides, with which a payload could hide or reorder what is shown. */
const UNSEEN = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
function visible(text) {
  return text.replace(UNSEEN, (unseen) => `\\u${unseen.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Children} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) Reflect.set(element, name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/**
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child) parent.append(typeof child === "string" ? visible(child) : child);
}

/**
 * An HTML element. `data-key` names it for `patch`.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} [attributes]
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * An SVG element.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {Children} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Gives `parent` these children, keeping the nodes that it has, and so the focus, selection and scroll.
 * @param {Element} parent
 * @param {Child} children
 */
export function patch(parent, children) {
  patchChildren(parent, h("div", {}, children));
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : "";
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function patchChildren(parent, model) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const key = keyOf(node);
    if (!spare.get(key)?.push(node)) spare.set(key, [node]);
  }
  const wanted = [...model.childNodes].map((fresh) => {
    const kept = spare.get(keyOf(fresh))?.pop();
    if (kept instanceof Element && fresh instanceof Element) patchElement(kept, fresh);
    else if (kept && kept.nodeValue !== fresh.nodeValue) kept.nodeValue = fresh.nodeValue;
    return kept ?? fresh;
  });
  spare.forEach((nodes) => nodes.forEach((node) => node.remove()));
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Element} kept
 * @param {Element} fresh
 */
function patchElement(kept, fresh) {
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // The reader opens and closes a <details>, and a button is busy until its action ends.
    if (name === "open" || name === "aria-busy" || value === kept.getAttribute(name)) continue;
    if (value === null) kept.removeAttribute(name);
    else kept.setAttribute(name, value);
  }
  HANDLERS.forEach((name) => Reflect.set(kept, name, Reflect.get(fresh, name)));
  patchChildren(kept, fresh);
}
