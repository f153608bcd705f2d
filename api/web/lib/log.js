// A line of the events or of the audit trail.

import { data } from "./data.js";
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Data } from "./types.js" */

/**
 * Its data are laid out only when it is opened.
 * @param {string} key
 * @param {string} time
 * @param {Child} summary
 * @param {Data} whole
 */
export function entry(key, time, summary, whole) {
  const line = h("details", { "data-key": key, "data-fixed": true }, h("summary", {}, h("time", {}, time), summary));
  line.addEventListener("toggle", () => line.append(data(whole)), { once: true });
  return line;
}
