// The form for logging in, by any backend of `external_auth`.

import { reason, request, useBearer } from "./lib/api.js";
import { field } from "./lib/controls.js";
import { h, update } from "./lib/dom.js";
import { LOGO } from "./lib/icons.js";
import { notice } from "./lib/parts.js";

/** @import { Session } from "./lib/types.js" */

/**
 * @param {string[]} backends
 * @param {string} remark
 * @param {() => Promise<void>} done
 */
export function login(backends, remark, done) {
  const eauth = h(
    "select",
    { name: "eauth" },
    backends
      .toSorted((a, b) => Number(a === "oidc") - Number(b === "oidc"))
      .map((value) => h("option", { value }, value)),
  );
  const name = h("input", { name: "username", autocomplete: "username", autocapitalize: "off", required: true });
  const secret = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const [nameField, secretField] = [field("User", name), field("Password", secret)];
  const said = h("div", {}, remark && notice("info", remark));
  const adapt = () => {
    nameField.hidden = name.disabled = eauth.value === "oidc";
    secretField.querySelector("span")?.replaceChildren(name.disabled ? "Token from your provider" : "Password");
  };
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await logIn(eauth.value, name.value, secret.value);
      await done();
    } catch (error) {
      update(said, notice("bad", reason(error)));
      secret.select();
    }
  };
  eauth.onchange = adapt;
  adapt();
  const fields = [
    nameField,
    secretField,
    backends.length > 1 && field("Log in by", eauth),
    h("button", { class: "primary" }, "Log in"),
  ];
  const body =
    backends.length > 0
      ? fields
      : notice("warn", "Nobody can log in, because the master's config has no external_auth.");
  const title = h("h1", { class: "brand" }, h("img", { src: LOGO, alt: "" }), "Sylvite");
  return h("main", { class: "login" }, h("form", { class: "card stack", onsubmit }, title, said, body));
}

/**
 * @param {string} eauth
 * @param {string} username
 * @param {string} password
 */
async function logIn(eauth, username, password) {
  useBearer(eauth === "oidc" ? password.trim() : "");
  if (eauth !== "oidc") await request("login", { body: { eauth, username, password } });
  /** @type {Session} */
  const session = await request("console/session");
  if (session.user !== undefined) return;
  throw new Error(eauth === "oidc" ? "the token was refused" : "the browser has not kept the session's cookie");
}
