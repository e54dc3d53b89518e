// Finds galleries, groups and people, as far as the key may see them.

import { call, find, path, personPath } from "./api.js";
import { may, session } from "./session.js";
import { tidy } from "./words.js";

// To list the groups of a larger gallery, the service would have to decrypt all of it while the user waits.
const LARGE_GALLERY = 50_000;

/** Returns the galleries. A key that may not list them gets only the names of its own. */
export async function galleries() {
  if (may("read")) return (await call("GET", "galleries")).galleries;
  return session.key.galleries.map((gallery) => ({ gallery }));
}

export const galleryNames = async () => (await galleries()).map(({ gallery }) => gallery);

/** Returns the names of the groups that are in use in these galleries. */
export async function groupNames(names) {
  if (!may("read")) return [];
  const wanted = (await galleries()).filter((each) => names.includes(each.gallery) && each.subjects <= LARGE_GALLERY);
  const answers = await Promise.all(wanted.map(({ gallery }) => find(path`galleries/${gallery}/groups`)));
  return [...new Set(answers.flatMap((answer) => answer?.groups ?? []).map(({ name }) => name))].sort();
}

/** Returns the person's record in each gallery that has them. */
export async function recordsOf(subject_id) {
  const records = await Promise.all((await galleryNames()).map((gallery) => find(personPath({ gallery, subject_id }))));
  return records.filter(Boolean);
}

/** Returns the stored names that a search for some text finds in these galleries. Each gives only its first page. */
export async function namesFound(names, text) {
  if (!may("read")) return [];
  const pages = await Promise.all(names.map((gallery) => find(path`galleries/${gallery}/subjects`, { q: text })));
  return [...new Set(pages.flatMap((page) => page?.subjects ?? []).map(({ subject_id }) => subject_id))];
}

/** Returns the stored name that differs from a typed one only in case or spaces. Without exactly one, returns the typed name. */
export async function storedName(names, typed) {
  const loose = (name) => tidy(name).toLowerCase();
  const alike = (await namesFound(names, typed)).filter((name) => loose(name) === loose(typed));
  if (alike.length !== 1 || alike[0] === typed) return typed;
  // The exact name could still be beyond a search's first page.
  const exact = await Promise.all(names.map((gallery) => find(personPath({ gallery, subject_id: typed }))));
  return exact.some(Boolean) ? typed : alike[0];
}
