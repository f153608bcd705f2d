// Returns, grains and events, laid out much as YAML is, with diffs in colour.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Data } from "./types.js" */

/** @param {Data} value */
export function data(value) {
  return h("div", { class: "data" }, nested(value, ""));
}

/**
 * Neighbouring lines of one kind share an element.
 * @param {string} text
 */
export function diff(text) {
  /** @type {{ kind: string, lines: string[] }[]} */
  const runs = [];
  for (const line of text.replace(/\r?\n$/, "").split(/\r?\n/)) {
    const [kind, last] = [kindOf(line), runs.at(-1)];
    if (last?.kind === kind) last.lines.push(line);
    else runs.push({ kind, lines: [line] });
  }
  return h(
    "pre",
    { class: "diff" },
    runs.map(({ kind, lines }) => h("span", { class: kind }, `${lines.join("\n")}\n`)),
  );
}

/** @param {Data | undefined} value */
export function isEmpty(value) {
  return (
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value === "object" && Object.keys(value).length === 0)
  );
}

/**
 * @param {Data} value
 * @param {string} name
 * @returns {Child}
 */
function nested(value, name) {
  if (typeof value === "string" && value.includes("\n")) {
    return /diff$/i.test(name) || /^(--- |@@ |\[edit)/.test(value) ? diff(value) : h("pre", {}, value);
  }
  if (typeof value === "string") return h("span", {}, value || '""');
  if (value === null || typeof value !== "object" || isEmpty(value))
    return h("span", { class: "literal" }, JSON.stringify(value));
  if (Array.isArray(value))
    return h(
      "ul",
      {},
      value.map((item) => h("li", {}, nested(item, name))),
    );
  const entry = (/** @type {[string, Data]} */ [key, item]) =>
    h("div", {}, h("span", { class: "name" }, key, ": "), nested(item, key));
  return h("div", { class: "entries" }, Object.entries(value).map(entry));
}

/** @param {string} line */
function kindOf(line) {
  if (/^(@@|--- |\+\+\+ |\[edit)/.test(line)) return "place";
  return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : "same";
}
