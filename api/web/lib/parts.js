// What many pages show.

import { h } from "./dom.js";
import { number } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @typedef {"good" | "bad" | "warn" | "info" | "plain"} Tone */

/** @type {Record<Exclude<Tone, "plain">, string>} */
const WORDS = {
  good: "up succeeded done committed tested clean",
  bad: "down failed halted mixed refusal",
  warn: "missing paused staged rolled_back undoing aborted abandoned",
  info: "changed differs running applying checking staging committing confirming",
};

/**
 * @param {string} word An outcome or a status.
 * @returns {Tone}
 */
export function toneOf(word) {
  return (
    /** @type {const} */ (["good", "bad", "warn", "info"]).find((it) => WORDS[it].split(" ").includes(word)) ?? "plain"
  );
}

/**
 * @param {string} word
 * @param {string} [label]
 */
export function badge(word, label = word.replaceAll("_", " ")) {
  return h("span", { class: `badge ${toneOf(word)}` }, label);
}

/** @param {boolean} isUp */
export function presence(isUp) {
  return badge(isUp ? "up" : "down");
}

/**
 * @param {string} title
 * @param {Child} about
 * @param {...Child} actions
 */
export function heading(title, about, ...actions) {
  const titles = h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, about));
  return h("header", { class: "heading" }, titles, h("div", { class: "actions" }, actions));
}

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export function notice(tone, ...content) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, content);
}

/** @param {...Child} content */
export function empty(...content) {
  return h("p", { class: "card empty" }, content);
}

/**
 * @param {Child} label
 * @param {() => unknown} act
 * @param {string} [kind] `primary`, `danger` or `chip`.
 */
export function button(label, act, kind) {
  return h(
    "button",
    { type: "button", class: kind, onclick: act, "data-key": typeof label === "string" && label },
    label,
  );
}

/**
 * @param {string[]} heads
 * @param {HTMLElement[]} rows
 */
export function table(heads, rows) {
  for (const { children } of rows) heads.forEach((it, at) => children[at]?.setAttribute("data-label", it));
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      heads.map((it) => h("th", { scope: "col" }, it)),
    ),
  );
  return h("div", { class: "card sheet" }, h("table", {}, head, h("tbody", {}, rows)));
}

/**
 * @param {string} key
 * @param {...Child} cells
 */
export function row(key, ...cells) {
  return h(
    "tr",
    { "data-key": key },
    cells.map((it) => h("td", {}, it)),
  );
}

/** @param {Record<string, Child>} all Those that are false are left out. */
export function facts(all) {
  const shown = Object.entries(all).filter(([, value]) => value !== false);
  return h(
    "dl",
    { class: "facts" },
    shown.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * A bar of shares, in the tones of these words. A share that is not zero can always be seen.
 * @param {Record<string, number>} counts
 */
export function bar(counts) {
  const shares = Object.entries(counts).filter(([, count]) => count > 0);
  const share = (/** @type {[string, number]} */ [word, count]) => {
    const part = h("span", { class: toneOf(word), "data-key": word });
    part.style.flexGrow = String(count);
    return part;
  };
  const label = shares.map(([word, count]) => `${number(count)} ${word}`).join(", ") || "none";
  return h("div", { class: "bar", role: "img", "aria-label": label }, shares.map(share));
}

/** @param {...Child} content */
export function faint(...content) {
  return h("span", { class: "faint" }, content);
}

/** @param {...Child} content */
export function code(...content) {
  return h("code", {}, content);
}
