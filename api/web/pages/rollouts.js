// Rollouts, and one wave by wave.

import { runner, view } from "../lib/api.js";
import { pager } from "../lib/controls.js";
import { data, isEmpty } from "../lib/data.js";
import { act, confirmed } from "../lib/dialogs.js";
import { h, update } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { badge, bar, button, code, empty, facts, faint, heading, notice, row, table, toneOf } from "../lib/parts.js";
import { number, timeOfJid } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Rollout, Views, Wave } from "../lib/types.js" */

const UNFINISHED = ["running", "paused", "halted"];

/** @param {Page} page */
export function rollouts(page) {
  /** @param {Rollout} it */
  const line = (it) => {
    const link = h("a", { href: href("rollout", { id: it.rollout }) }, it.name ?? it.rollout);
    const [wave, started] = [`${it.wave} of ${it.wave_count}`, h("time", {}, timeOfJid(it.rollout))];
    return row(it.rollout, link, badge(it.status), code(it.fun), progress(it, it.total), wave, it.user, started);
  };
  /** @param {Views["rollouts"]} found */
  const draw = ({ all }) =>
    all.length > 0
      ? table(["Rollout", "Status", "Function", "Passed", "Wave", "User", "Started (UTC)"], all.map(line))
      : empty("No rollouts. ", code("sylvite rollout start"), " starts one.");
  return [
    heading("Rollouts", "Jobs that go out in waves."),
    page.live(
      (signal) => view("rollouts", {}, signal),
      draw,
      () => 2000,
    ),
  ];
}

/** @param {Page} page */
export function rollout(page) {
  const top = heading("Rollout", "");
  /** @param {Views["rollout"]} it */
  const draw = (it) => {
    update(top, [...heading(it.name ?? `Rollout ${it.rollout}`, code(it.fun), orders(page, it)).childNodes]);
    const about = {
      Status: h("span", { role: "status" }, badge(it.status)),
      Wave: `${it.wave} of ${it.wave_count}`,
      Passed: `${number(it.passed)} of ${number(it.total)}`,
      Failed: `${number(it.failed)}, with ${number(it.max_failures)} allowed`,
      Offline: it.skipped > 0 && number(it.skipped),
      User: it.user,
      "Started (UTC)": timeOfJid(it.rollout),
    };
    return [
      it.reason && notice(toneOf(it.status), it.reason),
      h("div", { class: "card padded stack", "data-key": "about" }, facts(about), shares(it, it.total)),
      table(["Wave", "Phase", "Region", "Passed", "Returns", "Failures"], it.waves.map(wave)),
      pager(page, it.wave_count, it.page),
    ];
  };
  const rest = (/** @type {Rollout} */ it) => (UNFINISHED.includes(it.status) ? 1000 : Infinity);
  return [top, page.live((signal) => view("rollout", page.pick("id", "offset"), signal), draw, rest)];
}

/**
 * @param {Page} page
 * @param {Rollout} it
 */
function orders(page, it) {
  const name = it.name ?? it.rollout;
  /**
   * @param {string} verb
   * @param {string} done
   */
  const order = (verb, done) =>
    act(page, () => runner(`rollout.${verb}`, it.rollout).then(() => `${name} is ${done}.`));
  const resume = async () => {
    const budget =
      it.status === "halted" ? " The failures so far no longer count, and those minions are not tried again." : "";
    if (await confirmed(`Resume ${name}?`, h("p", {}, `The next wave goes out.${budget}`), "Resume", "primary"))
      await order("resume", "resumed");
  };
  const abort = async () => {
    const warning = h("p", {}, "This ends it for good. A job that has been sent runs on, and nothing is undone.");
    if (await confirmed(`Abort ${name}?`, warning, "Abort", "danger")) await order("abort", "aborted");
  };
  const first =
    it.status === "running" ? button("Pause", () => order("pause", "paused")) : button("Resume", resume, "primary");
  return UNFINISHED.includes(it.status) && [first, button("Abort", abort, "danger")];
}

/** @param {Wave} it */
function wave(it) {
  const trouble = { ...it.failures, ...(!isEmpty(it.offline) && { "(offline)": it.offline ?? [] }) };
  return row(
    String(it.wave),
    [h("b", {}, it.wave), it.hold && faint(" then holds")],
    badge(it.failed ? "failed" : it.phase, it.phase),
    it.region ?? faint("–"),
    progress(it, it.size),
    it.jid ? h("a", { href: href("job", { jid: it.jid }) }, "Show") : faint("–"),
    isEmpty(trouble) ? faint("–") : data(trouble),
  );
}

/**
 * @param {Rollout | Wave} it
 * @param {number} total
 */
function progress(it, total) {
  return h("div", { class: "progress" }, shares(it, total), `${number(it.passed ?? 0)} of ${number(total)}`);
}

/**
 * @param {Rollout | Wave} it
 * @param {number} total
 */
function shares({ passed = 0, failed = 0, skipped = 0 }, total) {
  return bar({ succeeded: passed, failed, missing: skipped, waiting: total - passed - failed - skipped });
}
