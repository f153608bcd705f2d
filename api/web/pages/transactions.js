// Changes of config on many devices, and one with its diffs.

import { runner, view } from "../lib/api.js";
import { pager } from "../lib/controls.js";
import { data, diff, isEmpty } from "../lib/data.js";
import { act, confirmed } from "../lib/dialogs.js";
import { h, update } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { badge, button, code, empty, facts, faint, heading, notice, row, table, toneOf } from "../lib/parts.js";
import { number, some, text, timeOfJid } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Some, Transaction, Views } from "../lib/types.js" */

const UNDECIDED = ["staging", "staged", "committing", "checking"];
const FINAL = ["committed", "rolled_back", "tested"];

/** @type {Record<string, string>} */
const HOLDS = {
  new: "The new config",
  old: "The old config",
  unchanged: "No difference",
  other: "Neither config",
  unknown: "Not known",
};

/** @param {Page} page */
export function transactions(page) {
  /** @param {Transaction} it */
  const line = (it) => {
    const link = h("a", { href: href("transaction", { id: it.transaction }) }, it.name ?? it.transaction);
    return row(
      it.transaction,
      link,
      badge(it.status),
      number(it.total),
      it.user,
      h("time", {}, timeOfJid(it.transaction)),
    );
  };
  /** @param {Views["transactions"]} found */
  const draw = ({ all }) =>
    all.length > 0
      ? table(["Transaction", "Status", "Devices", "User", "Started (UTC)"], all.map(line))
      : empty("No transactions. ", code("sylvite transaction apply"), " starts one.");
  const about = "Changes to the config of many devices, or of none.";
  return [
    heading("Transactions", about),
    page.live(
      (signal) => view("transactions", {}, signal),
      draw,
      () => 3000,
    ),
  ];
}

/** @param {Page} page */
export function transaction(page) {
  const top = heading("Transaction", "");
  /** @param {Views["transaction"]} it */
  const draw = (it) => {
    update(top, [
      ...heading(it.name ?? `Transaction ${it.transaction}`, some(it.total, "device"), orders(page, it)).childNodes,
    ]);
    const status = h("span", { role: "status" }, badge(it.status));
    const about = {
      Status: status,
      User: it.user,
      "Started (UTC)": timeOfJid(it.transaction),
      Id: code(it.transaction),
    };
    const holds = Object.entries(it.holds).filter(([, ids]) => ids.count > 0 && !UNDECIDED.includes(it.status));
    return [
      it.reason && notice(toneOf(it.status), it.reason),
      it.weaker.length > 0 &&
        notice(
          "warn",
          "These have no timer of their own, so their proxy has to undo a bad change: ",
          it.weaker.map(text).join(", "),
        ),
      h("div", { class: "card padded", "data-key": "about" }, facts(about)),
      holds.length > 0 &&
        table(
          ["What they hold", "Devices"],
          holds.map(([what, ids]) => row(what, HOLDS[what] ?? what, devices(ids))),
        ),
      !isEmpty(it.notes) &&
        h(
          "section",
          { class: "card padded stack", "data-key": "notes" },
          h("h2", {}, "What went wrong"),
          data(it.notes),
        ),
      it.diffs.map(change),
      pager(page, it.diff_count, it.page),
    ];
  };
  const rest = (/** @type {Transaction} */ it) => (FINAL.includes(it.status) ? Infinity : 1500);
  return [top, page.live((signal) => view("transaction", page.pick("id", "offset"), signal), draw, rest)];
}

/**
 * @param {Page} page
 * @param {Transaction} it
 */
function orders(page, it) {
  const [name, whom] = [it.name ?? it.transaction, some(it.total, "device")];
  const commit = async () => {
    const how = h("p", {}, "Each commits under a timer, and all go back unless the checks pass.");
    if (!(await confirmed(`Commit ${name} on ${whom}?`, how, "Commit", "danger"))) return;
    await act(page, () => runner("transaction.commit", it.transaction, { wait: false }).then(() => `${name} goes on.`));
  };
  const abort = async () => {
    if (
      !(await confirmed(
        `Abort ${name}?`,
        h("p", {}, "Each device discards the change or rolls back."),
        "Abort",
        "danger",
      ))
    )
      return;
    await act(page, () => runner("transaction.abort", it.transaction).then(() => `${name} is going back.`));
  };
  return [
    it.status === "staged" && button("Commit", commit, "primary"),
    UNDECIDED.includes(it.status) && button("Abort", abort, "danger"),
  ];
}

/** @param {Some & { diff: string }} it */
function change(it) {
  const body = it.diff ? diff(it.diff) : h("p", { class: "reason" }, "No difference");
  const head = h("header", {}, h("h2", {}, some(it.count, "device")), devices(it));
  return h("section", { class: `card group ${it.diff ? "info" : "plain"}` }, head, h("div", { class: "body" }, body));
}

/** @param {Some} ids */
function devices({ count, minions }) {
  const links = minions.map((id) => h("a", { class: "chip", href: href("minion", { id }) }, id));
  return h(
    "div",
    { class: "chips" },
    links,
    count > minions.length && faint(`and ${number(count - minions.length)} more`),
  );
}
