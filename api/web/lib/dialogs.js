// Questions, details that open over a page, and word of what was done.

import { reason } from "./api.js";
import { h } from "./dom.js";
import { Page } from "./page.js";
import { button, notice } from "./parts.js";

/** @import { Child } from "./dom.js" */

const TOAST_MS = 6000;

/**
 * The browser keeps the focus inside it, closes it on Escape, and gives the focus back.
 * @param {string} title
 * @param {Child} content
 * @param {(close: (answer?: string) => void) => Child} buttons The first has the focus.
 * @param {string} [kind]
 * @returns {Promise<string>}
 */
export function dialog(title, content, buttons = (close) => button("Close", close), kind) {
  const element = h(
    "dialog",
    { "aria-label": title, class: kind },
    h("h2", {}, title),
    h("div", { class: "stack" }, content),
  );
  const footer = h(
    "footer",
    { class: "actions" },
    buttons((answer) => element.close(answer === "yes" ? answer : "")),
  );
  element.append(footer);
  document.body.append(element);
  element.showModal();
  footer.querySelector("button")?.focus();
  return new Promise((resolve) => {
    element.onclose = () => {
      element.remove();
      resolve(element.returnValue);
    };
  });
}

/**
 * @param {string} question
 * @param {Child} details
 * @param {string} verb
 * @param {"primary" | "danger"} kind
 */
export async function confirmed(question, details, verb, kind) {
  const answer = dialog(question, details, (close) => [
    button("Cancel", close),
    button(verb, () => close("yes"), kind),
  ]);
  return (await answer) === "yes";
}

/**
 * A dialog with live parts of its own.
 * @param {Page} page
 * @param {string} title
 * @param {(inner: Page) => Child} draw
 */
export async function sheet(page, title, draw) {
  const life = new AbortController();
  await dialog(title, draw(new Page(null, {}, page.user, life.signal)), undefined, "wide");
  life.abort();
}

/**
 * Does something, says how it went, and shows the page as it is afterwards.
 * @param {Page} page
 * @param {() => Promise<string>} work
 */
export async function act(page, work) {
  try {
    const toast = h("div", { class: "toast" }, notice("good", await work()));
    document.querySelector("#toasts")?.replaceChildren(toast);
    setTimeout(() => toast.remove(), TOAST_MS);
  } catch (error) {
    void dialog("That did not work", notice("bad", reason(error)));
  }
  page.set();
}
