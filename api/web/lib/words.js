// Numbers, times and commands as text.

/** @import { Data, Job } from "./types.js" */

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function some(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The time in a jid, which is in UTC as all times here are.
 * @param {string} jid
 */
export function timeOfJid(jid) {
  return jid.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d).*/, "$1-$2-$3 $4:$5:$6");
}

/**
 * On one line.
 * @param {Data | undefined} data
 */
export function text(data) {
  return typeof data === "string" ? data : (JSON.stringify(data) ?? "");
}

/**
 * One word for a shell.
 * @param {string} word
 */
export function quoted(word) {
  return /^[\w/.:@,+=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * A glob that matches only this id.
 * @param {string} id
 */
export function exactly(id) {
  return id.replace(/[*?[]/g, "[$&]");
}

/** @param {Job} job */
export function functions(job) {
  return job.calls.map((call) => call.fun).join(", ");
}

/** @param {Job} job */
export function argumentsOf(job) {
  const words = job.calls.flatMap(({ args, kwargs }) => [
    ...args.map(text),
    ...Object.entries(kwargs).map(([name, value]) => `${name}=${text(value)}`),
  ]);
  return words.map(quoted).join(" ");
}

/** @param {Job} job */
export function target(job) {
  return Array.isArray(job.tgt) ? job.tgt.map(text).join(", ") : text(job.tgt);
}
