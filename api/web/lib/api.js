// Requests to salt-api. The session is its cookie, which no script can read.

/** @import { Views } from "./types.js" */

/** The API's `root_prefix`, with a slash after it. */
const ROOT = new URL("../../../", import.meta.url);

/** A token of an OpenID Connect provider, which is kept only as long as the page. */
let bearer = "";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token */
export function useBearer(token) {
  bearer = token;
}

/**
 * A POST if there is a body. A 401 is announced as the event `refused`, since the login may have ended.
 * @template Answer
 * @param {string} path
 * @param {{ body?: object, signal?: AbortSignal }} options
 * @returns {Promise<Answer>}
 */
export async function request(path, { body, signal } = {}) {
  const headers = new Headers({ Accept: "application/json" });
  if (body) headers.set("Content-Type", "application/json");
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
  const response = await fetch(new URL(path, ROOT), options).catch(() => {
    throw new ApiError(
      0,
      body ? "salt-api did not answer, so it may have been done or not" : "salt-api does not answer",
    );
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer !== null) return answer;
  if (response.status === 401) window.dispatchEvent(new Event("refused"));
  throw new ApiError(response.status, String(answer?.return ?? `the answer cannot be read (${response.status})`));
}

/**
 * @template {keyof Views} Name
 * @param {Name} name
 * @param {Record<string, string>} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Views[Name]>}
 */
export function view(name, query, signal) {
  return request(`console/views/${name}?${new URLSearchParams(query)}`, { signal });
}

/**
 * Calls a runner, and fails if it does.
 * @param {string} fun
 * @param {Record<string, string | boolean>} kwarg
 * @param {string} id
 */
export async function runner(fun, id, kwarg = {}) {
  /** @type {{ return: [{ data: { success: boolean, return: unknown } }] }} */
  const answer = await request("", { body: { client: "runner", fun, arg: [id], kwarg, full_return: true } });
  const { success, return: value } = answer.return[0].data;
  if (!success) throw new ApiError(400, typeof value === "string" ? value : `${fun} has failed`);
}

/** @param {unknown} error */
export function reason(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
