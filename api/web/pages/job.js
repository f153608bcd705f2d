// One job's returns as they come, with equal ones folded together.

import { view } from "../lib/api.js";
import { field, filters, input, pager, tabs } from "../lib/controls.js";
import { sheet } from "../lib/dialogs.js";
import { h, update } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { badge, bar, button, code, empty, facts, heading, toneOf } from "../lib/parts.js";
import { answered, outcome } from "../lib/returns.js";
import { argumentsOf, functions, number, some, target, timeOfJid } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Group, Outcome, Views } from "../lib/types.js" */

/** @type {[Outcome, string][]} */
const OUTCOMES = [
  ["failed", "Failed"],
  ["missing", "No return"],
  ["differs", "Would change"],
  ["changed", "Changed"],
  ["succeeded", "Succeeded"],
  ["waiting", "Waiting"],
];

/** @param {Page} page */
export function job(page) {
  const [top, summary, opened] = [heading("Job", ""), h("div", {}), performance.now()];
  /** @param {Views["job"]} found */
  const draw = (found) => {
    update(top, [...heading(functions(found), code(argumentsOf(found))).childNodes]);
    update(summary, overview(found));
    const counts = OUTCOMES.map(
      ([value, label]) => /** @type {[string, string, number]} */ ([value, label, found.counts[value]]),
    );
    const all = counts.reduce((sum, [, , count]) => sum + count, 0);
    return [
      tabs(page, "outcome", [
        ["", "All", all],
        ...counts.filter(([value, , count]) => count > 0 || value === page.get("outcome")),
      ]),
      found.groups.length > 0 ? found.groups.map((it) => group(page, it)) : empty("No minion fits."),
      pager(page, found.group_count, found.page),
    ];
  };
  /**
   * Most returns come at once. A minion that was given up on may still answer.
   * @param {Views["job"]} found
   */
  const rest = ({ running, counts }) => {
    if (running) return Math.min(1000, 100 + (performance.now() - opened) / 10);
    return counts.missing > 0 ? 5000 : Infinity;
  };
  return [
    top,
    summary,
    filters(field("Find a minion", input(page, "search", { placeholder: "A part of its id" }))),
    page.live((signal) => view("job", page.pick("jid", "outcome", "search", "offset"), signal), draw, rest),
  ];
}

/** @param {Views["job"]} found */
function overview(found) {
  const { succeeded, changed, differs, failed, missing, waiting } = found.counts;
  const about = {
    Status: h("span", { role: "status" }, found.running ? badge("running") : badge("ended")),
    Target: [code(target(found)), found.tgt_type !== "glob" && ` (${found.tgt_type})`],
    Minions: number(found.minions),
    User: found.user,
    "Sent (UTC)": timeOfJid(found.jid),
    Jid: code(found.jid),
  };
  return h(
    "div",
    { class: "card padded stack" },
    facts(about),
    bar({ succeeded, changed, differs, failed, missing, waiting }),
  );
}

/**
 * @param {Page} page
 * @param {Group} it
 */
function group(page, it) {
  // What a group has returned never changes, and can be large.
  const isNew = !document.querySelector(`.group[data-key="${CSS.escape(it.group)}"]`);
  const left = it.count - it.minions.length;
  const more =
    left > 0 &&
    h("button", { type: "button", class: "chip", onclick: () => members(page, it) }, `+${number(left)} more`);
  const names = h(
    "div",
    { class: "chips" },
    it.minions.map((id) => opener(page, id)),
    more,
  );
  return h(
    "section",
    { class: `card group ${toneOf(it.outcome)}`, "data-key": it.group },
    h("header", {}, h("h2", {}, some(it.count, "minion")), outcome(it), names),
    h(
      "div",
      { class: "body", "data-fixed": true },
      isNew && answered(it, "This is the start of it. Choose a minion for more."),
    ),
  );
}

/**
 * @param {Page} page
 * @param {string} id
 */
function opener(page, id) {
  /** @param {Views["return"]} answer */
  const draw = (answer) => [
    h("p", {}, outcome(answer), " ", h("a", { href: href("minion", { id }) }, "Its grains")),
    answered(answer, "The rest is too long to show. salt-run jobs.lookup_jid has it all."),
  ];
  const load = (/** @type {AbortSignal} */ signal) => view("return", { jid: page.get("jid"), id }, signal);
  return button(id, () => sheet(page, id, (inner) => inner.live(load, draw)), "chip");
}

/**
 * @param {Page} page
 * @param {Group} it
 */
function members(page, it) {
  const query = { ...page.pick("jid", "search"), group: it.group };
  return sheet(page, "Minions with this outcome", (inner) =>
    inner.live(
      (signal) => view("group", { ...query, ...inner.pick("offset") }, signal),
      (found) => [
        h(
          "div",
          { class: "chips" },
          found.minions.map((id) => opener(page, id)),
        ),
        pager(inner, found.count, found.page),
      ],
    ),
  );
}
