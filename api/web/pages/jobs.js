// The latest jobs.

import { view } from "../lib/api.js";
import { field, filters, history, input } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { badge, code, empty, faint, heading, row, table } from "../lib/parts.js";
import { argumentsOf, functions, number, target, timeOfJid } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Job, Views } from "../lib/types.js" */

/** @param {Page} page */
export function jobs(page) {
  const onlyOwn = page.user.lacks.jobs || !page.user.clients.includes("runner");
  const about = onlyOwn
    ? ["Those that you have sent. Other people's take the runner ", code("jobs.list_jobs"), "."]
    : "Newest first.";
  /** @param {Views["jobs"]} found */
  const draw = ({ jobs: listed, older }) => [
    listed.length > 0
      ? table(["Command", "Target", "Minions", "User", "Sent (UTC)"], listed.map(line))
      : empty(older ? "None so far. There are older jobs to look through." : "No jobs."),
    history(page, older),
  ];
  const rest = () => (page.get("before") ? Infinity : 3000);
  return [
    heading("Jobs", about, h("a", { class: "button primary", href: href("run") }, "Run a command")),
    filters(field("Search", input(page, "search", { placeholder: "A function, target, user or jid" }))),
    page.live((signal) => view("jobs", page.pick("search", "before"), signal), draw, rest),
  ];
}

/** @param {Job} job */
function line(job) {
  const link = h("a", { href: href("job", { jid: job.jid }) }, functions(job));
  return row(
    job.jid,
    h("div", { class: "clipped" }, link, " ", job.running && [badge("running"), " "], faint(code(argumentsOf(job)))),
    h("div", { class: "clipped short" }, code(target(job))),
    number(job.minions),
    job.user,
    h("time", {}, timeOfJid(job.jid)),
  );
}
