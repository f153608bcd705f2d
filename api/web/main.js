// Shows the login, or else the page that the address names.

import { reason, request, useBearer } from "./lib/api.js";
import { dialog } from "./lib/dialogs.js";
import { h } from "./lib/dom.js";
import { button, notice } from "./lib/parts.js";
import { login } from "./login.js";
import { open } from "./routes.js";
import { shell } from "./shell.js";
import { restoreTheme } from "./theme.js";

/** @import { Session, User } from "./lib/types.js" */

/** @type {User | null} */
let user = null;

/** That of the page that is shown. */
let life = new AbortController();

async function start() {
  try {
    enter(await request("console/session"), "");
  } catch (error) {
    document.body.replaceChildren(
      h("main", { class: "login" }, notice("bad", reason(error)), button("Try again", start)),
    );
  }
}

/**
 * @param {Session} session
 * @param {string} remark For the login.
 */
function enter(session, remark) {
  life.abort();
  user = session.user === undefined ? null : session;
  document.title = "Sylvite";
  document.body.replaceChildren(...(user ? shell(user, logOut) : [login(session.backends, remark, start)]));
  [...document.querySelectorAll("input")].find((it) => !it.disabled)?.focus();
  show();
}

function show() {
  if (!user) return;
  life.abort();
  life = new AbortController();
  for (const left of document.querySelectorAll("dialog")) left.close();
  open(user, life.signal);
}

async function logOut() {
  try {
    if (user?.eauth !== "oidc") await request("logout", { body: {} });
    useBearer("");
    await start();
  } catch (error) {
    if (user) void dialog("You are still logged in", notice("bad", reason(error)));
  }
}

/** The API has one status for too few rights and for a login that has ended. */
async function checkLogin() {
  /** @type {Session | null} */
  const session = user && (await request("console/session").catch(() => null));
  if (user && session && session.user === undefined) enter(session, "Your login has ended.");
}

restoreTheme();
window.addEventListener("hashchange", show);
window.addEventListener("refused", checkLogin);
void start();
