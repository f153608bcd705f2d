// The event bus, newest first.

import { view } from "../lib/api.js";
import { field, filters, input } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { entry } from "../lib/log.js";
import { code, empty, heading } from "../lib/parts.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Happening } from "../lib/types.js" */

/** How many the page keeps. */
const KEPT = 200;

/** @param {Page} page */
export function events(page) {
  /** @type {(Happening & { key: string, followsGap: boolean })[]} */
  let kept = [];
  let [after, tag, isPaused] = ["", "", false];
  /** @param {AbortSignal} signal */
  const load = async (signal) => {
    const typed = page.get("tag").trim();
    const wanted = typed === "" || /[*?[]/.test(typed) ? typed : `*${typed}*`;
    if (isPaused && wanted === tag) return;
    const found = await view("events", { tag: wanted, after: wanted === tag ? after : "" }, signal);
    const fresh = found.events.map((it, at) => ({
      ...it,
      key: `${found.cursor} ${at}`,
      followsGap: found.skipped && at === 0,
    }));
    kept = [...fresh.reverse(), ...(wanted === tag ? kept : [])].slice(0, KEPT);
    [after, tag] = [found.cursor, wanted];
  };
  const draw = () => {
    const lines = kept.map((it) => [
      entry(it.key, it.time?.slice(11, 23) ?? "", code(it.tag), it.data),
      it.followsGap && h("p", { class: "gap" }, "Some were left out here. Search by tag to see fewer."),
    ]);
    return kept.length > 0 ? h("div", { class: "card log" }, lines) : empty("Waiting for events.");
  };
  const pause = h("button", { type: "button" }, "Pause");
  pause.onclick = () => {
    isPaused = !isPaused;
    pause.textContent = isPaused ? "Go on" : "Pause";
    page.set();
  };
  return [
    heading("Events", "As they happen, with times in UTC.", pause),
    filters(field("Tag", input(page, "tag", { placeholder: "A part of a tag, or a glob such as salt/job/*/new" }))),
    page.live(load, draw, () => 1000),
  ];
}
