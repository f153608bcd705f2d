// The tree of masters, each with the presence of all below it.

import { view } from "../lib/api.js";
import { pager } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { badge, bar, facts, faint, heading, presence } from "../lib/parts.js";
import { exactly, number, some } from "../lib/words.js";
import { chip } from "./minions.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Branch, Tree } from "../lib/types.js" */

/** @param {Page} page */
export function map(page) {
  const path = page.get("at").split("/").filter(Boolean);
  const crumbs = ["master", ...path].map((name, at) => [
    at > 0 && " / ",
    h("a", { href: branchLink(path.slice(0, at)) }, name),
  ]);
  /** @param {Tree} tree */
  const draw = (tree) => [
    tiles(tree, path),
    h("div", { class: "card map" }, h("ul", {}, node(tree, path, true))),
    pager(page, tree.branch_count, tree.page),
  ];
  return [
    heading("Map", path.length > 0 ? crumbs : "Every master and syndic, with the minions behind it."),
    page.live(
      (signal) => view("tree", page.pick("at", "offset"), signal),
      draw,
      () => 1500,
    ),
  ];
}

/**
 * @param {Tree} tree
 * @param {string[]} path
 */
function tiles(tree, path) {
  const [down, waiting] = [tree.total - tree.up, tree.all_waiting_keys];
  const syndicsTone = tree.syndics_up < tree.syndics ? "bad" : "";
  return h(
    "div",
    { class: "tiles" },
    tile("Minions up", tree.up, tree.total, "", minionsLink(path, "up")),
    tile("Minions down", down, null, down > 0 ? "bad" : "", minionsLink(path, "down")),
    tile("Syndics up", tree.syndics_up, tree.syndics, syndicsTone, null),
    tile("Keys waiting", waiting, null, waiting ? "warn" : "", href("keys")),
  );
}

/**
 * @param {string} label
 * @param {number | null} count
 * @param {number | null} of
 * @param {string} tone
 * @param {string | null} link
 */
function tile(label, count, of, tone, link) {
  const figure = h("b", {}, count === null ? "–" : number(count), of !== null && faint(` of ${number(of)}`));
  return h(link ? "a" : "div", { class: `card tile ${tone}`, href: link }, h("span", {}, label), " ", figure);
}

/**
 * @param {Branch} branch
 * @param {string[]} path
 * @param {boolean} isTop
 * @returns {HTMLElement}
 */
function node(branch, path, isTop = false) {
  const below = branch.branches.map((it) => node(it, [...path, it.syndic]));
  const left = isTop ? 0 : branch.branch_count - below.length;
  if (left > 0)
    below.push(h("li", {}, h("a", { class: "node more", href: branchLink(path) }, `${some(left, "more syndic")}…`)));
  const properties = { "data-key": path.join("/"), class: branch.connected ? null : "cut" };
  return h("li", properties, card(branch, path), below.length > 0 && h("ul", {}, below));
}

/**
 * @param {Branch} branch
 * @param {string[]} path
 */
function card(branch, path) {
  const { up, total, round_trip_ms: trip, backlog, waiting_keys: waiting, refused } = branch;
  const measures =
    path.length > 0 &&
    facts({
      "Round trip": trip === null ? "–" : `${trip.toFixed(trip < 10 ? 1 : 0)} ms`,
      Backlog: backlog === null ? "–" : number(backlog),
    });
  const remarks = [
    waiting ? h("a", { href: href("keys") }, badge("paused", `${some(waiting, "key")} waiting`)) : null,
    refused > 0 && badge("failed", `${some(refused, "id")} refused`),
    !branch.exact && badge("paused", "not exact"),
  ];
  return h(
    "section",
    { class: "node" },
    h(
      "header",
      {},
      h("h2", {}, h("a", { href: branchLink(path) }, path.at(-1) ?? "master")),
      presence(branch.connected),
    ),
    bar({ up, down: total - up }),
    h(
      "div",
      { class: "figures" },
      h("a", { href: minionsLink(path, "") }, h("b", {}, number(up)), ` of ${number(total)} up`),
      measures,
    ),
    h("div", { class: "chips" }, named(branch, path), remarks),
  );
}

/**
 * A master with many minions names only the first that are down.
 * @param {Branch} branch
 * @param {string[]} path
 */
function named({ own, minions }, path) {
  if (own === minions.length) return minions.map(chip);
  const down = minions.filter((it) => !it.connected);
  return [down.slice(0, 2).map(chip), down.length > 2 && h("a", { href: minionsLink(path, "down") }, "more")];
}

/** @param {string[]} path */
function branchLink(path) {
  return href("map", { at: path.join("/") });
}

/**
 * @param {string[]} path
 * @param {string} which
 */
function minionsLink(path, which) {
  const syndic = path.at(-1);
  return href("minions", { ...(syndic && { tgt_type: "behind", tgt: exactly(syndic) }), presence: which });
}
