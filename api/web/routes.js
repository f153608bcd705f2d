// Every page, and what it takes.

import { h, visible } from "./lib/dom.js";
import { href, Page } from "./lib/page.js";
import { code, empty, heading } from "./lib/parts.js";
import { audit } from "./pages/audit.js";
import { events } from "./pages/events.js";
import { job } from "./pages/job.js";
import { jobs } from "./pages/jobs.js";
import { keys } from "./pages/keys.js";
import { map } from "./pages/map.js";
import { minion, minions } from "./pages/minions.js";
import { rollout, rollouts } from "./pages/rollouts.js";
import { run } from "./pages/run.js";
import { transaction, transactions } from "./pages/transactions.js";

/** @import { Child } from "./lib/dom.js" */
/** @import { Icon } from "./lib/icons.js" */
/** @import { User } from "./lib/types.js" */

/**
 * @typedef {object} Section
 * @property {Icon} name
 * @property {string} title
 * @property {(page: Page) => Child} draw
 * @property {[string, (page: Page) => Child]} [detail] The page for one of its items.
 * @property {string} [view] One that takes a rule.
 * @property {string} [client] One that has to be in `netapi_enable_clients`.
 */

/** @type {Section[]} */
export const SECTIONS = [
  { name: "map", title: "Map", draw: map, view: "tree", client: "runner" },
  { name: "minions", title: "Minions", draw: minions, detail: ["minion", minion], client: "local" },
  { name: "run", title: "Run", draw: run, client: "local_async" },
  { name: "jobs", title: "Jobs", draw: jobs, detail: ["job", job] },
  {
    name: "rollouts",
    title: "Rollouts",
    draw: rollouts,
    detail: ["rollout", rollout],
    view: "rollouts",
    client: "runner",
  },
  {
    name: "transactions",
    title: "Transactions",
    draw: transactions,
    detail: ["transaction", transaction],
    view: "transactions",
    client: "runner",
  },
  { name: "keys", title: "Keys", draw: keys, view: "keys", client: "wheel" },
  { name: "events", title: "Events", draw: events },
  { name: "audit", title: "Audit", draw: audit, view: "audit", client: "runner" },
];

/**
 * Why the master or the API would refuse a section. It spares the asking, and decides nothing.
 * @param {User} user
 * @param {Section} section
 * @returns {Child}
 */
export function obstacle(user, { view, client }) {
  const lacking = view && user.lacks[view];
  if (lacking) return ["You may not use this page. It takes a rule that allows ", code(lacking), "."];
  return (
    client &&
    !user.clients.includes(client) && ["This page takes ", code(client), " in ", code("netapi_enable_clients"), "."]
  );
}

/**
 * Shows the page that the address names, or with none the first that the user may use.
 * @param {User} user
 * @param {AbortSignal} signal
 */
export function open(user, signal) {
  const [, named, query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const name = named || (SECTIONS.find((it) => !obstacle(user, it))?.name ?? "jobs");
  const section = SECTIONS.find((it) => it.name === name || it.detail?.[0] === name);
  const page = new Page(name, Object.fromEntries(new URLSearchParams(query)), user, signal);
  const main = h("main", {}, section ? content(section, page) : heading("Not found", "The console has no such page."));
  document.querySelector("main")?.replaceWith(main);
  document.title = visible(`${section?.title ?? "Not found"} · Sylvite`);
  for (const link of document.querySelectorAll(".sections a")) {
    link.ariaCurrent = section && link.getAttribute("href") === href(section.name) ? "page" : null;
  }
  window.scrollTo(0, 0);
  const first = main.querySelector("[autofocus]") ?? main.querySelector("h1");
  if (first instanceof HTMLElement) first.focus({ preventScroll: true });
}

/**
 * @param {Section} section
 * @param {Page} page
 */
function content(section, page) {
  if (section.detail?.[0] === page.name) return section.detail[1](page);
  const why = obstacle(page.user, section);
  return why ? [heading(section.title, ""), empty(why)] : section.draw(page);
}
