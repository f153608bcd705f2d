// Minions and devices, by any target, and one's grains.

import { view } from "../lib/api.js";
import { field, filters, input, pager, select, tabs, targetFields } from "../lib/controls.js";
import { data } from "../lib/data.js";
import { h, update } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { empty, facts, faint, heading, presence, row, table } from "../lib/parts.js";
import { exactly, text } from "../lib/words.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Minion, Views } from "../lib/types.js" */

/** @param {Page} page */
export function minions(page) {
  const kinds = select(page, "kind", [
    ["", "Hosts and devices"],
    ["host", "Hosts"],
    ["device", "Devices"],
  ]);
  /** @param {Views["minions"]} found */
  const draw = ({ up, down, minions: listed, page: size }) => [
    h(
      "div",
      { class: "toolbar" },
      tabs(page, "presence", [
        ["", "All", up + down],
        ["up", "Up", up],
        ["down", "Down", down],
      ]),
      // A job cannot be narrowed by these two.
      !page.get("presence") &&
        !page.get("kind") &&
        h("a", { class: "button", href: href("run", searched(page)) }, "Run on this target"),
    ),
    listed.length > 0
      ? table(["Id", "Presence", "Behind", "System", "Address"], listed.map(line))
      : empty("No minion matches."),
    pager(page, { up, down }[page.get("presence")] ?? up + down, size),
  ];
  return [
    heading("Minions", "Hosts and devices at any depth. Type a part of an id, or any target."),
    filters(targetFields(page), field("Kind", kinds)),
    page.live(
      (signal) => view("minions", { ...searched(page), ...page.pick("presence", "kind", "offset") }, signal),
      draw,
      () => 3000,
    ),
  ];
}

/** @param {Page} page */
export function minion(page) {
  const [id, summary] = [page.get("id"), h("div", {})];
  /** @param {Minion} it */
  const draw = (it) => {
    const wanted = page.get("search").toLowerCase();
    const grains = Object.entries(it.grains).filter(([name, value]) =>
      `${name} ${text(value)}`.toLowerCase().includes(wanted),
    );
    const about = { Presence: presence(it.connected), Behind: behind(it), System: system(it), Address: address(it) };
    update(summary, h("div", { class: "card padded" }, facts(about)));
    const rows = grains.map(([name, value]) => row(name, h("b", {}, name), data(value)));
    if (rows.length === 0) return empty(wanted ? "No grain matches." : "It has told no grains yet.");
    return h("div", { class: "grains" }, table(["Grain", "Value"], rows));
  };
  const runLink = h(
    "a",
    { class: "button primary", href: href("run", { tgt_type: "glob", tgt: exactly(id) }) },
    "Run a command",
  );
  return [
    heading(id, "The grains that it last told its master.", runLink),
    summary,
    filters(field("Search the grains", input(page, "search"))),
    page.live(
      (signal) => view("minion", { id }, signal),
      draw,
      () => 5000,
    ),
  ];
}

/** @param {{ id: string, connected: boolean }} it */
export function chip({ id, connected }) {
  const properties = {
    class: `chip ${connected ? "good" : "bad"}`,
    "aria-label": `${id}, ${connected ? "up" : "down"}`,
  };
  return h("a", { ...properties, href: href("minion", { id }), "data-key": id, title: id }, id);
}

/**
 * A plain word stands for every id that holds it.
 * @param {Page} page
 */
function searched(page) {
  const [tgt, kind] = [page.get("tgt").trim(), page.get("tgt_type")];
  if (tgt === "") return { tgt: "*", tgt_type: "glob" };
  return { tgt: kind === "compound" && /^[\p{L}\p{N}._-]+$/u.test(tgt) ? `*${tgt}*` : tgt, tgt_type: kind };
}

/** @param {Minion} it */
function line(it) {
  return row(
    it.id,
    h("a", { href: href("minion", { id: it.id }) }, it.id),
    presence(it.connected),
    behind(it),
    system(it),
    address(it),
  );
}

/** @param {Minion} it */
function behind({ path }) {
  return path.length > 0 ? path.join(" / ") : faint("This master");
}

/** @param {Minion} it */
function system({ grains }) {
  const isDevice = grains.kernel === "proxy";
  const parts = isDevice ? [grains.vendor, grains.model, grains.version] : [grains.os, grains.osrelease];
  return [isDevice && [h("span", { class: "badge plain" }, "device"), " "], parts.filter(Boolean).map(text).join(" ")];
}

/** @param {Minion} it */
function address({ grains: { ipv4 } }) {
  const all = Array.isArray(ipv4) ? ipv4.map(text) : [];
  return all.find((it) => !it.startsWith("127.")) ?? all[0] ?? faint("–");
}
