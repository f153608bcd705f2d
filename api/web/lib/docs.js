// A built-in function's docs, which are written for a terminal, laid out to fit any width.

import { h } from "./dom.js";
import { code } from "./parts.js";

/** @param {string} doc */
export function docs(doc) {
  const [summary = "", ...rest] = doc.trim().split(/\n\n(Usage|Arguments|CLI Example):\n\n/);
  const part = (/** @type {string} */ name) => (rest.includes(name) ? (rest[rest.indexOf(name) + 1] ?? "") : "");
  const notes = [
    ...part("Arguments")
      .replaceAll("\n        ", " ")
      .matchAll(/^ {4}(.+?): (.*)$/gm),
  ];
  const sections = {
    Example: h("pre", {}, part("CLI Example").replace(/^ {4}/gm, "")),
    Usage: h("pre", {}, part("Usage").replace(/\s+/g, " ").trim()),
    Arguments:
      notes.length > 0 &&
      h(
        "dl",
        {},
        notes.map(([, name, note = ""]) => [h("dt", {}, code(name)), h("dd", {}, prose(note))]),
      ),
  };
  const shown = Object.entries(sections).map(([title, body]) => body && h("div", {}, h("h3", {}, title), body));
  return h(
    "div",
    { class: "docs stack" },
    summary.split("\n\n").map((it) => h("p", {}, prose(it))),
    shown,
  );
}

/** @param {string} text With names between backticks. */
function prose(text) {
  return text.split("`").map((piece, at) => (at % 2 === 1 ? code(piece) : piece));
}
