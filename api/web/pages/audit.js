// The audit trail, newest first.

import { view } from "../lib/api.js";
import { field, filters, history, input, select } from "../lib/controls.js";
import { isEmpty } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { entry } from "../lib/log.js";
import { badge, empty, heading } from "../lib/parts.js";
import { text } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { DataMap, Views } from "../lib/types.js" */

const KINDS =
  "login token logout revoked refusal job runner wheel result key enrolment hook start stop skipped removed".split(" ");

/** The fields that a line shows, with the word before each. */
const TOLD = {
  act: "",
  fun: "",
  arg: "",
  tgt: "on ",
  id: "",
  tag: "",
  reason: "",
  succeeded: "succeeded: ",
  failed: "failed: ",
  missing: "missing: ",
  success: "success: ",
  from: "from ",
};

/** @param {Page} page */
export function audit(page) {
  const kinds = select(page, "kind", [["", "All"], ...KINDS.map((it) => /** @type {[string, string]} */ ([it, it]))]);
  /** @param {Views["audit"]} found */
  const draw = ({ records, older }) => [
    records.length > 0
      ? h("div", { class: "card log" }, records.map(line))
      : empty(older ? "None so far. There are older records to look through." : "No record matches."),
    history(page, older),
  ];
  const rest = () => (page.get("before") || page.get("text") || page.get("user") || page.get("kind") ? Infinity : 5000);
  return [
    heading("Audit", "Who did what, with times in UTC."),
    filters(
      field("Search", input(page, "text", { placeholder: "A jid, an id or any text" })),
      field("User", input(page, "user")),
      field("Kind", kinds),
    ),
    page.live((signal) => view("audit", page.pick("kind", "user", "text", "before"), signal), draw, rest),
  ];
}

/** @param {DataMap} record */
function line(record) {
  const told = Object.entries(TOLD).filter(([name]) => !isEmpty(record[name]));
  const words = told.map(([name, before]) => before + [record[name]].flat().map(text).join(" "));
  const summary = [
    h("span", { class: "kind" }, badge(text(record.kind))),
    h("b", { class: "who" }, text(record.user)),
    h("span", {}, words.join(" · ")),
  ];
  return entry(text(record.n), text(record.time).slice(0, 19).replace("T", " "), summary, record);
}
