import { svg } from "../lib/dom.js";

/** Strokes on a 16 by 16 grid. */
const PATHS = {
  overview: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  pending: "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5M8 4.5V8l2.5 1.5",
  events: "M2 4h.5M5.5 4H14M2 8h.5M5.5 8H14M2 12h.5M5.5 12H14",
  warning: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.1",
  tune: "M2 5h6.5M12.5 5H14M2 11h1.5M7.5 11H14M10.5 3a2 2 0 1 0 0 4 2 2 0 0 0 0-4M5.5 9a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  reconcile: "M2 5h11.5L11 2.5M14 11H2.5L5 13.5",
  endpoints: "M1.5 8h5c3 0 2-4.5 5-4.5h3M6.5 8c3 0 2 4.5 5 4.5h3M6.5 8h8",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
  theme: "M13.5 9.5a6 6 0 1 1-7-7 5 5 0 0 0 7 7",
  leave: "M6 2.5H2.5v11H6M6.5 8H14M11 5l3 3-3 3",
  check: "M3 8.5 6.5 12 13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  download: "M8 2v8M5 7l3 3 3-3M2.5 13.5h11",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3v10l8-5z",
  flush: "M2.5 4l4 4-4 4M9 4l4 4-4 4",
  retry: "M2.7 9.5A5.5 5.5 0 1 0 4 4.2L2.5 6M2.5 2.5V6H6",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
