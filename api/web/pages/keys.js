// The keys that wait at this master and in every region.

import { request, view } from "../lib/api.js";
import { field, filters, input, pager } from "../lib/controls.js";
import { act, confirmed } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { badge, button, code, empty, faint, heading, notice, row, table } from "../lib/parts.js";
import { some } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Key, Views } from "../lib/types.js" */

const VERBS = /** @type {const} */ ({
  accept: ["Accept", "accepted", "primary"],
  reject: ["Reject", "rejected", "danger"],
});

/** @param {Page} page */
export function keys(page) {
  /** @param {Views["keys"]} found */
  const draw = ({ keys: waiting, count, page: size, problems }) => [
    problems.map((problem) => notice("warn", problem)),
    waiting.length > 1 &&
      h("div", { class: "toolbar", "data-key": "all" }, faint(`${some(count, "key")} waiting`), choices(page, waiting)),
    waiting.length > 0
      ? table(
          ["Id", "Waits at", "Fingerprint", "Decide"],
          waiting.map((key) => row(place(key), name(key), where(key), finger(key), choices(page, [key]))),
        )
      : empty(page.get("search") ? "No waiting key matches." : "No key is waiting."),
    pager(page, count, size),
  ];
  return [
    heading("Keys", ["Compare a fingerprint with what ", code("salt-call --local key.finger"), " says on its host."]),
    filters(field("Search", input(page, "search", { placeholder: "A part of an id" }))),
    page.live(
      (signal) => view("keys", page.pick("search", "offset"), signal),
      draw,
      () => 3000,
    ),
  ];
}

/**
 * @param {Page} page
 * @param {Key[]} chosen
 */
function choices(page, chosen) {
  const choice = (/** @type {keyof VERBS} */ action) =>
    button(`${VERBS[action][0]}${chosen.length > 1 ? ` these ${chosen.length}` : ""}`, () =>
      decide(page, action, chosen),
    );
  return h("div", { class: "actions" }, choice("accept"), choice("reject"));
}

/**
 * The master changes only the very keys that the question showed.
 * @param {Page} page
 * @param {keyof VERBS} action
 * @param {Key[]} chosen
 */
async function decide(page, action, chosen) {
  const [verb, done, kind] = VERBS[action];
  const listed = chosen.map((key) => h("p", {}, name(key), " ", faint("at ", where(key)), h("br", {}), finger(key)));
  if (!(await confirmed(`${verb} ${some(chosen.length, "key")}?`, listed, verb, kind))) return;
  await act(page, async () => {
    /** @type {{ changed: number, problems: string[] }} */
    const { changed, problems } = await request("console/keys", { body: { action, keys: chosen } });
    const summary = `${some(changed, "key")} ${done}.`;
    if (problems.length > 0) throw new Error([summary, ...problems].join("\n"));
    return summary;
  });
}

/** @param {Key} key */
function name(key) {
  return [h("b", {}, key.id), key.contested && [" ", badge("failed", "another has this id")]];
}

/** @param {Key} key */
function where({ region }) {
  return region.join(" / ") || "this master";
}

/** @param {Key} key */
function place({ region, id }) {
  return [...region, id].join("/");
}

/** @param {Key} key */
function finger(key) {
  return h("code", { class: "finger" }, key.finger);
}
