// Turns the API's errors, which are written for programmers, into words about what is on the screen.

import { SCOPES } from "./words.js";

/** An error for the user. `field` is the name of the control that it is about, and `position` is that of a photo. */
export class Problem extends Error {
  constructor(message, { code, field, position } = {}) {
    super(message);
    Object.assign(this, { code, field, position });
  }
}

/** Returns the problem that stops work whose answer is no longer wanted. It is never shown. */
export const dropped = () => new Problem("The answer is no longer needed.", { code: "dropped" });

const BY_CODE = {
  unauthenticated: "This key is unknown, revoked or expired.",
  several_faces: "It shows several faces. Choose one of them.",
  subject_mismatch: "It does not look like this person's other photos.",
  not_enrolled: "This person has no enrolled photo of that kind.",
  rate_limited: "This key has made too many calls. Wait a minute, and try again.",
  internal: "The service failed. Its log has the cause.",
};
const REWORDINGS = [
  [/ To enrol it anyway, set allow to \w+\./, ""],
  [/, or use the mode replace/, ""],
  [/a key with the scope (\w+)/g, (_, scope) => `a key with the permission "${SCOPES[scope]?.[0] ?? scope}"`],
  [/Its quality is [\d.]+, under [\d.]+\./, "Its quality is too low."],
  [/The data is not an image\. Send one of:/, "The file is not an image. Choose one of:"],
  [/\bSend (a|an|the) /g, "Use $1 "],
  [/(String|Input|List|Value) should/, "It must"],
  [/Try again in (\d{3,}) s\./, (_, seconds) => `Try again in ${Math.ceil(seconds / 60)} minutes.`],
  [/^must /, "It must "],
  [/^valid_from (.*) valid_until/, "The valid_from $1 the valid_until"],
];
const TERMS = {
  subject_id: "name",
  subjects: "people",
  subject: "person",
  templates: "photos",
  template: "photo",
  probe: "photo",
  modality: "kind",
  admin: "administrator",
  metadata: "notes",
  valid_until: "last valid day",
  valid_from: "first valid day",
  erase_on: "erasure date",
};

const inEverydayTerms = (text) => text.replace(/\b\w+\b/g, (word) => (Object.hasOwn(TERMS, word) ? TERMS[word] : word));

function reworded(detail) {
  const [, name] = detail.match(/^It matches the subject ['"](.*)['"]\./) ?? [];
  if (name) return `It matches ${name}, who is already enrolled.`;
  return inEverydayTerms(REWORDINGS.reduce((words, rule) => words.replace(...rule), detail));
}

/** Returns the problem that an error answer describes. Of several invalid fields, it reports the first. */
export function problemOf({ code, detail }) {
  // A detail may start with a field and a position, as in "image 2: ..." or "groups.0: ...".
  const [, field, number, rest] =
    detail.match(/^([a-z_]+)(?:[. ](\d+))?[\w.\[\]-]*: (.*?)(?:; [a-z_][\w.]*: .*)?$/s) ?? [];
  const text = BY_CODE[code] ?? reworded(rest ?? detail);
  return new Problem(text.replace(/([^.])$/, "$1."), { code, field, position: number });
}
