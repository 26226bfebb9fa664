// Shows the sign-in form, or the page that the address names.

import { apiEvents } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { currentRoute, href } from "./lib/route.js";
import { forgetToken, keepToken, takeLinkedToken, token } from "./lib/session.js";
import { readStatus } from "./lib/status.js";
import { applyTheme } from "./lib/theme.js";
import { dead } from "./pages/dead.js";
import { endpoint } from "./pages/endpoint.js";
import { endpoints } from "./pages/endpoints.js";
import { events } from "./pages/events.js";
import { overview } from "./pages/overview.js";
import { pending } from "./pages/pending.js";
import { reconcile } from "./pages/reconcile.js";
import { report } from "./pages/report.js";
import { search } from "./pages/search.js";
import { refusalOf, signIn } from "./pages/sign-in.js";
import { trace } from "./pages/trace.js";
import { tune } from "./pages/tune.js";
import { empty } from "./parts/blocks.js";
import { shell } from "./parts/shell.js";

/** @type {import("./parts/shell.js").Page[]} */
const PAGES = [
  { path: "", title: "Overview", icon: "overview", show: overview },
  { path: "pending", title: "Pending", icon: "pending", show: pending },
  { path: "events", title: "Events", icon: "events", show: events },
  { path: "dead", title: "Dead letters", icon: "warning", show: dead },
  { path: "tune", title: "Tune", icon: "tune", show: tune },
  { path: "reconcile", title: "Reconcile", icon: "reconcile", show: reconcile },
  { path: "endpoints", title: "Endpoints", icon: "endpoints", show: endpoints },
  { path: "search", title: "Search", under: "events", show: search },
  { path: "trace", title: "Trace", under: "events", show: trace },
  { path: "report", title: "Report", under: "reconcile", show: report },
  { path: "endpoint", title: "Endpoint", under: "endpoints", show: endpoint },
];

/** @type {import("./parts/shell.js").Page} */
const UNKNOWN = {
  path: "unknown",
  title: "No such page",
  show: () => empty("search", "There is no such page", h("a", { href: href("") }, "Go to the overview")),
};

let session = new AbortController();
let visit = new AbortController();
/** @type {ReturnType<typeof shell> | undefined} */
let frame;

/** @param {string} [why] */
function signOut(why) {
  session.abort();
  visit.abort();
  forgetToken();
  frame = undefined;
  document.title = "Sign in · Trailhook";
  document.body.replaceChildren(signIn(navigate, why));
  document.querySelector("input")?.focus();
}

async function navigate() {
  const linked = takeLinkedToken();
  visit.abort();
  const { signal } = (visit = new AbortController());
  // Any site can link here, so a wrong token in a link must not end a session.
  const refusal = linked ? await refusalOf(linked) : undefined;
  if (linked && !refusal) keepToken(linked, false);
  if (!token()) return signOut(refusal);
  // Pages need the store's clock and the names to filter by. Each reports its own failure to load.
  if (!frame) await readStatus(signal).catch(() => {});
  if (signal.aborted) return;
  if (!frame) {
    session = new AbortController();
    frame = shell(PAGES, session.signal, () => signOut());
  }
  const { page: path, query } = currentRoute();
  const page = PAGES.find((known) => known.path === path) ?? UNKNOWN;
  frame.show(page, page.show({ query, signal }));
}

applyTheme();
apiEvents.addEventListener("refused", () => signOut("The token is no longer accepted."));
addEventListener("hashchange", navigate);
void navigate();
