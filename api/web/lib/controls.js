// Inputs that are bound to a page's parameters.

import { h } from "./dom.js";
import { number } from "./words.js";

/** @import { Child, Properties } from "./dom.js" */
/** @import { Page } from "./page.js" */

/** Another search starts on its first page. */
const FROM_START = { offset: "", before: "" };

const TYPING_MS = 200;

/** Each matcher, with its label and an example. */
export const MATCHERS = /** @type {Record<string, [string, string]>} */ ({
  compound: ["Compound", "web* and G@os:Debian"],
  glob: ["Glob", "web*"],
  list: ["List", "web1,db2"],
  pcre: ["Id, by regex", "web\\d+$"],
  grain: ["Grain", "os:Deb*"],
  grain_pcre: ["Grain, by regex", "osrelease:1[23]"],
  pillar: ["Pillar", "role:db"],
  pillar_pcre: ["Pillar, by regex", "role:(db|web)"],
  ipcidr: ["Subnet", "10.0.0.0/8"],
  nodegroup: ["Nodegroup", "frontends"],
  behind: ["Behind a syndic", "east"],
});

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", { class: `field ${control.localName}` }, h("span", {}, label), control);
}

/**
 * @param {Page} page
 * @param {string} name
 * @param {Properties} properties
 */
export function input(page, name, properties = {}) {
  let timer = 0;
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const element = h("input", { name, type: "text", value: page.get(name), ...plain, ...properties });
  element.oninput = () => {
    page.params[name] = element.value;
    clearTimeout(timer);
    timer = setTimeout(() => page.set(FROM_START), TYPING_MS);
  };
  return element;
}

/**
 * @param {Page} page
 * @param {string} name
 * @param {[string, string][]} choices Values with their labels. The first is the default.
 */
export function select(page, name, choices) {
  const options = choices.map(([value, label]) => h("option", { value, selected: value === page.get(name) }, label));
  const element = h("select", { name }, options);
  element.onchange = () => page.set({ ...FROM_START, [name]: element.value });
  return element;
}

/**
 * The fields `tgt_type` and `tgt`.
 * @param {Page} page
 * @param {Properties} properties
 */
export function targetFields(page, properties = {}) {
  const kind = select(
    page,
    "tgt_type",
    Object.entries(MATCHERS).map(([name, [label]]) => [name, label]),
  );
  const target = input(page, "tgt", properties);
  const hint = () => (target.placeholder = MATCHERS[kind.value]?.[1] ?? "");
  page.params.tgt_type = kind.value;
  kind.addEventListener("change", hint);
  hint();
  return [field("Match by", kind), field("Target", target)];
}

/** @param {...Child} fields */
export function filters(...fields) {
  return h("div", { class: "filters", role: "search" }, fields);
}

/**
 * @param {Page} page
 * @param {string} name
 * @param {[string, string, number][]} choices Values with their labels and counts.
 */
export function tabs(page, name, choices) {
  const tab = (/** @type {[string, string, number]} */ [value, label, count]) => {
    const onclick = () => page.set({ ...FROM_START, [name]: value });
    const properties = { type: "button", "data-key": value, "aria-pressed": String(value === page.get(name)), onclick };
    return h("button", properties, label, " ", h("b", {}, number(count)));
  };
  return h("div", { class: "tabs", role: "group", "aria-label": name }, choices.map(tab));
}

/**
 * For a list that is paged by `offset`.
 * @param {Page} page
 * @param {number} count
 * @param {number} size
 */
export function pager(page, count, size) {
  const offset = Number(page.get("offset"));
  if (offset === 0 && count <= size) return null;
  const end = Math.min(offset + size, count);
  return steps(
    `${number(Math.min(offset + 1, end))}–${number(end)} of ${number(count)}`,
    step("Previous", offset > 0, () => page.set({ offset: String(Math.max(0, Math.min(offset, count) - size)) })),
    step("Next", end < count, () => page.set({ offset: String(end) })),
  );
}

/**
 * For a history, which is paged by `before`.
 * @param {Page} page
 * @param {string | null} older
 */
export function history(page, older) {
  if (!older && !page.get("before")) return null;
  const newest = step("Newest", page.get("before") !== "", () => page.set({ before: "" }));
  return steps(
    "",
    newest,
    step("Older", older !== null, () => page.set({ before: older ?? "" })),
  );
}

/** @param {...Child} content */
function steps(...content) {
  return h("nav", { class: "pager", "aria-label": "Pages" }, content);
}

/**
 * It is never `disabled`, which would drop the focus.
 * @param {string} label
 * @param {boolean} isPossible
 * @param {() => void} act
 */
function step(label, isPossible, act) {
  return h(
    "button",
    { type: "button", "aria-disabled": String(!isPossible), onclick: () => isPossible && act() },
    label,
  );
}
