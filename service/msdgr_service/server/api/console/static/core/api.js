// Makes REST calls to the service.

import { leaving } from "./address.js";
import { Problem, dropped, problemOf } from "./problems.js";
import { session } from "./session.js";

/** A template tag that builds a path, and encodes each value as one segment. */
export function path(parts, ...values) {
  // The browser would shorten such a path, and so call something else.
  if (values.some((value) => /^\.{0,2}$/.test(value)))
    throw new Problem("Nobody has that name.", { code: "not_found" });
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export const personPath = ({ gallery, subject_id }) => path`galleries/${gallery}/subjects/${subject_id}`;

/** Keeps a whole number that is too long for JavaScript as its digits, so that it is shown and sent back exactly. */
const withLongNumbers = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;

const unreachable = () =>
  new Problem("The service cannot be reached. Check the network, and try again.", { code: "unreachable" });

/** Sends a request, and returns the response if it is a success. Fields that are undefined are left out. */
export async function send(method, url, fields = {}, signal) {
  const { secret } = session;
  const options = { method, signal, headers: { Authorization: `Bearer ${secret}` } };
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  if (method === "GET" || method === "DELETE") {
    url += `?${new URLSearchParams(given.filter(([, value]) => value !== "" && value !== null))}`;
  } else if (fields.image) {
    options.body = new FormData();
    for (const [name, value] of given) for (const each of [value].flat()) options.body.append(name, each);
  } else {
    options.headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(fields);
  }
  const reply = await fetch(url, options).catch(() => {
    throw unreachable();
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && secret === session.secret) dispatchEvent(new Event("keyrefused"));
  throw problemOf(
    await reply.json().catch(() => ({ detail: `The service did not answer (status ${reply.status}). Try again.` })),
  );
}

/**
 * Makes a call, and returns its answer. The work that waits for it is dropped if the user signs out meanwhile,
 * or if the call only reads and they leave the page.
 */
export async function call(method, url, fields, signal) {
  const [{ key }, page] = [session, method === "GET" ? leaving() : undefined];
  const text = await send(method, url, fields, signal ?? page)
    .then((reply) => reply.text().catch(() => Promise.reject(unreachable())))
    .finally(() => {
      if (page?.aborted || key !== session.key) throw dropped();
    });
  return text ? JSON.parse(text, withLongNumbers) : null;
}

/** Returns what a GET call returns, or null if there is no such thing. */
export const find = (url, fields) =>
  call("GET", url, fields).catch((error) => (error.code === "not_found" ? null : Promise.reject(error)));
