// What a minion has returned. A state run is shown state by state.

import { data, isEmpty } from "./data.js";
import { h } from "./dom.js";
import { badge, code, faint } from "./parts.js";
import { number, some, text } from "./words.js";

/** @import { Answer, Returned, State } from "./types.js" */

const VERDICTS = { failed: "failed", differs: "would change", changed: "changed", clean: "already right" };

/** @param {Answer} answer */
export function outcome({ outcome: word, retcode }) {
  if (retcode) return badge(word, `failed, exit code ${retcode}`);
  return badge(word, word === "missing" ? "no return" : word === "differs" ? VERDICTS.differs : word);
}

/**
 * @param {Answer} answer
 * @param {string} whenCut Says where the rest is.
 */
export function answered(answer, whenCut) {
  if (!answer.return) return h("p", { class: "reason" }, answer.reason ?? "Not back yet");
  return [returned(answer.return), answer.return.cut && h("p", { class: "reason" }, whenCut)];
}

/** @param {Returned} all */
function returned(all) {
  if ("value" in all) return data(all.value);
  const counts = /** @type {const} */ (["failed", "differs", "changed", "clean"]).filter((it) => all.counts[it] > 0);
  const clean = all.states.filter((it) => it.verdict === "clean");
  return h(
    "div",
    { class: "states" },
    h(
      "p",
      { class: "reason" },
      counts.map((it) => `${number(all.counts[it])} ${VERDICTS[it]}`).join(", ") || "No states",
    ),
    all.states.filter((it) => it.verdict !== "clean").map(state),
    clean.length > 0 &&
      h("details", {}, h("summary", {}, `${some(all.counts.clean, "state")} with nothing to do`), clean.map(state)),
  );
}

/** @param {State} it */
function state(it) {
  const duration = typeof it.duration === "number" && faint(`${it.duration.toFixed(1)} ms`);
  return h(
    "div",
    { class: "state" },
    h(
      "header",
      {},
      badge(it.verdict, VERDICTS[it.verdict]),
      h("b", {}, it.id),
      code(it.fun),
      it.name !== it.id && faint(it.name),
      duration,
    ),
    !isEmpty(it.comment) && h("p", {}, text(it.comment)),
    !isEmpty(it.changes) && data(it.changes),
    !isEmpty(it.warnings) && data({ warnings: it.warnings }),
  );
}
