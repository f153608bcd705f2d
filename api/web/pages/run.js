// Sends a job, after showing whom it is for and what its function does.

import { reason, request, view } from "../lib/api.js";
import { field, input, targetFields } from "../lib/controls.js";
import { confirmed } from "../lib/dialogs.js";
import { docs } from "../lib/docs.js";
import { h, update } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { code, facts, faint, heading, notice } from "../lib/parts.js";
import { number, some } from "../lib/words.js";
import { chip } from "./minions.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Views } from "../lib/types.js" */
/** @typedef {{ doc: string | null, read_only: boolean }} Described */

/** @param {Page} page */
export function run(page) {
  const [names, said] = [h("datalist", { id: "functions" }), h("div", {})];
  const submit = h("button", { class: "primary" }, "Run");
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    update(said);
    await send(page).catch((/** @type {unknown} */ error) => update(said, notice("bad", reason(error))));
    submit.ariaDisabled = null;
  };
  const hasTarget = page.get("tgt") !== "";
  const fun = input(page, "fun", { list: "functions", required: true, placeholder: "test.ping", autofocus: hasTarget });
  const words = input(page, "arguments", { placeholder: "As in a shell: nginx test=True" });
  const form = h(
    "form",
    { class: "card padded stack", onsubmit },
    h("div", { class: "filters" }, targetFields(page, { required: true, autofocus: !hasTarget })),
    h("div", { class: "filters command" }, field("Function", fun), field("Arguments", words), submit, names),
    said,
  );
  void offerFunctions(names, page.signal);
  const preview = page.live(
    async (signal) => (page.get("tgt") ? matches(page, signal) : null),
    targets,
    () => 5000,
  );
  const manual = page.live(async (signal) => (page.get("fun").trim() ? describe(page, signal) : null), documentation);
  return [
    heading("Run", "Call a function on any minions. One that may change something asks first."),
    form,
    h("div", { class: "columns" }, panel("Targets", preview), panel("Function", manual)),
  ];
}

/** @param {Page} page */
async function send(page) {
  const order = { ...page.pick("tgt", "tgt_type", "arguments"), fun: page.get("fun").trim() };
  const shown = facts({ Target: code(page.get("tgt")), Command: code(order.fun, " ", page.get("arguments")) });
  const [described, found] = await Promise.all([describe(page), matches(page).catch(() => null)]);
  const whom = found ? some(found.up + found.down, "minion") : "this target";
  const needsAsking = !described.read_only && found?.minions.length !== 0;
  if (
    page.signal.aborted ||
    (needsAsking && !(await confirmed(`Run ${order.fun} on ${whom}?`, shown, "Run", "danger")))
  )
    return;
  // The back button then leads to the form as it was sent.
  page.set();
  /** @type {{ jid: string }} */
  const { jid } = await request("console/run", { body: order });
  location.hash = href("job", { jid });
}

/**
 * @param {Page} page
 * @param {AbortSignal} [signal]
 */
function matches(page, signal) {
  return view("minions", page.pick("tgt", "tgt_type"), signal);
}

/**
 * @param {Page} page
 * @param {AbortSignal} [signal]
 * @returns {Promise<Described>}
 */
async function describe(page, signal) {
  const fun = page.get("fun").trim();
  return /^\w+\.\w+$/.test(fun) ? request(`console/functions/${fun}`, { signal }) : { doc: null, read_only: false };
}

/**
 * @param {HTMLElement} list
 * @param {AbortSignal} signal
 */
async function offerFunctions(list, signal) {
  /** @type {string[]} */
  const names = await request("console/functions", { signal }).catch(() => []);
  update(
    list,
    names.map((value) => h("option", { value })),
  );
}

/**
 * @param {string} title
 * @param {HTMLElement} content
 */
function panel(title, content) {
  return h("section", { class: "card padded stack", "aria-label": title }, h("h2", {}, title), content);
}

/** @param {Views["minions"] | null} found */
function targets(found) {
  if (!found) return faint("The minions that match will show here.");
  const { up, down, minions } = found;
  const left = up + down - minions.length;
  return [
    h(
      "p",
      { role: "status" },
      h("b", {}, some(up + down, "minion")),
      down > 0 && `, of which ${number(down)} cannot be reached`,
    ),
    h("div", { class: "chips" }, minions.map(chip), left > 0 && faint(`and ${number(left)} more`)),
  ];
}

/** @param {Described | null} described */
function documentation(described) {
  if (!described) return faint("Its arguments and an example will show here.");
  if (!described.doc)
    return h(
      "p",
      { class: "faint" },
      "No built-in function has this name. For one of your own, run ",
      code("sys.doc"),
      " with it.",
    );
  return docs(described.doc);
}
