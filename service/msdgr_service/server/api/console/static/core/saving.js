// Changes and erases what other people may be changing at the same time.

import { call } from "./api.js";

const comparable = (value) => JSON.stringify(Array.isArray(value) ? value.toSorted() : value);

/** Returns whether two values of a field differ. The order of a list does not count. */
export const differ = (one, other) => comparable(one) !== comparable(other);

/** Returns those of the values that differ from the ones before. */
export const changesOf = (values, before) =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => differ(value, before[name])));

/**
 * Saves changes to a person or a gallery that was read as `record`. `valuesOf(record)` gives its fields as they are sent.
 * If somebody else has changed one of the same fields since, it throws the problem `stale`, with the record as it is `now`.
 */
export async function saveChanges(url, record, changes, valuesOf = (each) => each) {
  try {
    await call("PATCH", url, { ...changes, if_version: record.version });
  } catch (problem) {
    if (problem.code !== "stale") throw problem;
    const now = await call("GET", url);
    const theirs = changesOf(valuesOf(now), valuesOf(record));
    const clashes = Object.keys(changesOf(changes, valuesOf(now))).some((name) => name in theirs);
    // Another `created_at` means that somebody else has been enrolled under the name.
    if (clashes || "created_at" in theirs) throw Object.assign(problem, { now });
    await saveChanges(url, now, changes, valuesOf);
  }
}

/** Erases something. It is no error if somebody else has just done so. */
export const destroy = (url, fields) =>
  call("DELETE", url, fields).catch((error) => error.code === "not_found" || Promise.reject(error));
