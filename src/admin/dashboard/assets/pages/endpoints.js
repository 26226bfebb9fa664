// The accounts that have managed endpoints, and one account's endpoints.

import { change, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { href } from "../lib/route.js";
import { button } from "../parts/actions.js";
import { empty, heading, remarked, table } from "../parts/blocks.js";
import { idText } from "../parts/cells.js";
import { ask, field } from "../parts/dialogs.js";
import { filters, pager } from "../parts/filters.js";
import { live } from "../parts/live.js";
import { instant } from "../parts/times.js";
import { endpointBadge, endpointsPath, eventTypes, secretField, settingFields, settingsOf } from "./endpoint.js";

/** @param {string} [known] The account, if the page names one. */
async function add(known) {
  let place = "";
  /** @param {Record<string, string>} values */
  const submit = async ({ account = "", secret, ...settings }) => {
    const { id } = await change(endpointsPath(account), { ...settingsOf(settings), secret });
    place = href("endpoint", { account, id });
  };
  const account = field("Account", { name: "account", value: known, required: true }, "It gets only this tenant's events.");
  if (await ask("Add an endpoint", [account, settingFields(), secretField()], { verb: "Add", submit })) location.hash = place;
}

/**
 * @param {string} account
 * @param {AbortSignal} signal
 */
function ofAccount(account, signal) {
  const view = live(signal, {
    /** @returns {Promise<{endpoints: Api.Endpoint[]}>} */
    load: () => get(endpointsPath(account), {}, signal),
    everyMs: () => 5000,
    show: ({ endpoints: all }) => (all.length === 0
      ? empty("endpoints", "This account has no endpoints", "Its events are acknowledged, and sent to no endpoint.")
      : h("section", { class: "card" }, table(all, ({ id }) => id, [
        {
          name: "URL",
          kind: "lead",
          cell: ({ id, url, description }) => remarked(h("a", { href: href("endpoint", { account, id }) }, url), description),
        },
        { name: "State", cell: endpointBadge },
        { name: "Events", kind: "wide", cell: eventTypes },
        { name: "Created", cell: ({ created }) => instant(created) },
      ]))),
  });
  return [
    heading(idText(account), "This account's endpoints.", [
      h("a", { class: "button", href: href("endpoints") }, "All accounts"),
      button("Add endpoint", () => add(account), { style: "primary" }),
    ]),
    view.element,
  ];
}

/** @param {import("../lib/route.js").Visit} visit */
export function endpoints({ query, signal }) {
  const { account, prefix, cursor } = query;
  if (account) return ofAccount(account, signal);
  const view = live(signal, {
    /** @returns {Promise<{accounts: Api.Account[], next: string | null}>} */
    load: () => get("accounts", { prefix, cursor }, signal),
    everyMs: () => 5000,
    show: ({ accounts, next }) => (accounts.length === 0
      ? empty("endpoints", prefix ? "No account matches" : "No managed endpoints",
        "Pass settled events on to your own customers: each account registers HTTPS URLs, and gets its own events, signed.")
      : h("section", { class: "card" },
        table(accounts, (it) => it.account, [
          {
            name: "Account",
            kind: "lead",
            cell: (it) => h("a", { href: href("endpoints", { account: it.account }) }, idText(it.account)),
          },
          { name: "Endpoints", kind: "number", cell: (it) => count(it.endpoints) },
          { name: "Active", kind: "number", cell: (it) => count(it.active) },
        ]),
        pager("endpoints", query, next))),
  });
  return [
    heading("Endpoints", "Your customers' URLs, by account.", button("Add endpoint", () => add(), { style: "primary" })),
    filters("endpoints", query, [{ name: "prefix", label: "Account starts with" }]),
    view.element,
  ];
}
