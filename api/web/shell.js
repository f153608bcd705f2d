// What is around every page, and the keys that work on all.

import { dialog } from "./lib/dialogs.js";
import { h } from "./lib/dom.js";
import { icon, LOGO } from "./lib/icons.js";
import { href } from "./lib/page.js";
import { button, faint } from "./lib/parts.js";
import { obstacle, SECTIONS } from "./routes.js";
import { switchTheme } from "./theme.js";

/** @import { Icon } from "./lib/icons.js" */
/** @import { User } from "./lib/types.js" */

/** @type {Record<string, [string, () => unknown]>} */
const SHORTCUTS = {
  ...Object.fromEntries(SECTIONS.map((it, at) => [at + 1, [it.title, () => (location.hash = href(it.name))]])),
  "/": ["Go to the search", () => focus("main input[type=text]")],
  t: ["Switch the theme", switchTheme],
  "?": ["Show these keys", help],
};

/**
 * @param {User} user
 * @param {() => unknown} logOut
 */
export function shell(user, logOut) {
  const links = SECTIONS.map((it, at) => {
    const properties = {
      href: href(it.name),
      class: obstacle(user, it) ? "barred" : null,
      "aria-keyshortcuts": at + 1,
    };
    return h("a", properties, icon(it.name), it.title);
  });
  const tools = [
    tool("theme", "Switch the theme", switchTheme),
    tool("help", "Keyboard shortcuts", help),
    tool("leave", "Log out", logOut),
  ];
  const side = h(
    "aside",
    {},
    h("a", { class: "brand", href: "#/" }, h("img", { src: LOGO, alt: "" }), "Sylvite"),
    h("nav", { class: "sections", "aria-label": "Sections" }, links),
    h("footer", {}, h("p", {}, h("b", {}, user.user), faint(user.eauth)), tools),
  );
  const skip = button("Skip to the page", () => focus("main h1"), "skip");
  return [skip, side, h("main", {}), h("div", { id: "toasts", "aria-live": "polite" })];
}

/**
 * @param {Icon} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
function tool(name, label, onclick) {
  return h("button", { type: "button", class: "tool", title: label, "aria-label": label, onclick }, icon(name));
}

/** @param {string} selector */
function focus(selector) {
  const element = document.querySelector(selector);
  if (element instanceof HTMLElement) element.focus();
}

function help() {
  const rows = [
    ...Object.entries(SHORTCUTS).map(([key, [what]]) => [key, what]),
    ["Esc", "Leave a field, or close a dialog"],
  ];
  const list = h(
    "dl",
    { class: "shortcuts" },
    rows.map(([key, what]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, what)]),
  );
  void dialog("Keyboard shortcuts", list);
}

window.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog, .login")) return;
  if (event.target instanceof Element && event.target.matches("input[type=text], select")) {
    if (event.key === "Escape") focus("main h1");
  } else if (Object.hasOwn(SHORTCUTS, event.key)) {
    event.preventDefault();
    SHORTCUTS[event.key]?.[1]();
  }
});
