// Turns the API's errors, which are written for programmers, into words about what is on the screen.

import { SCOPES } from "./words.js";

/**
 * An error for the user. Its facts are all optional: the API's `code`, the `field` that it is about, the `position` of
 * a photo, whether an enrolment's refusal is `waivable`, and the `other` person whom the photo matches.
 */
export class Problem extends Error {
  constructor(message, facts) {
    super(message);
    Object.assign(this, facts);
  }
}

/** Returns the problem that stops work whose answer is no longer wanted. It is never shown. */
export const dropped = () => new Problem("The answer is no longer needed.", { code: "dropped" });

const BY_CODE = {
  unauthenticated: "This key is unknown, revoked or expired.",
  no_face: 'No face was found. Use a photo of a person, from close enough. For an eye, choose the kind "An iris".',
  several_faces: "It shows several faces. Choose one of them.",
  subject_mismatch: "It does not look like this person's other photos.",
  not_enrolled: "This person has no enrolled photo of that kind.",
  stale: "Somebody else has changed this meanwhile, so nothing was saved.",
  rate_limited: "This key has made too many calls. Wait a minute, and try again.",
  internal: "The service failed. Its log has the cause.",
};
const WAIVER = / To enrol it anyway, set allow to \w+\./;
const REWORDINGS = [
  [WAIVER, ""],
  [/, or use the mode replace/, ""],
  [/^The subject exists already\..*/, "Somebody with this name is already enrolled."],
  [/^(.* such subject\.) Check .*/, "$1 The name may be misspelt, or they may have been erased."],
  [/^(.* such template\.) Check .*/, "$1 Somebody may have removed it."],
  [/^There is no key with .*/, "There is no such key."],
  [/ List the cameras to find it\./, ""],
  [/ Set the gallery's keep_images, and .*/, ""],
  [/^The key lets in only members .*/, "This key is limited to groups, so it cannot compare two photos."],
  [/^The (request|call) has liveness set to require.*/, "Liveness cannot be checked for an iris."],
  [
    /^The (\w+) has liveness set to require.*/,
    "The $1 refuses what is not live, and that cannot be checked for an iris.",
  ],
  [/^The probe and the reference/, "The two photos"],
  [/^The body is over/, "Together, the photos are over"],
  [/^The metadata is over 16 KiB\..*/, "The notes are too long. Shorten them to about 16,000 letters in all."],
  [/^The image is empty\..*/, "The file is empty. Choose another."],
  [/Send the whole file again/, "Choose another file"],
  [/templates of a modality/, "photos of each kind"],
  [
    /^This server does not have the gallery's pack, (.*)\. Start .*/,
    "The service lacks this gallery's model, $1. Tell whoever runs it.",
  ],
  [/^The delete is saved, .*/, "It is erased, and no longer matches. The service will finish tidying up later."],
  [/a key with the scope (\w+)/g, (_, scope) => `a key with the permission "${SCOPES[scope]?.[0] ?? scope}"`],
  [/Its quality is [\d.]+, under [\d.]+\./, "Its quality is too low."],
  [/The data is not an image\. Send one of:/, "The file is not an image. Choose one of:"],
  [/\bSend (a|an|the|fewer) /g, "Use $1 "],
  [/(String|Input|List|Value) should/, "It must"],
  [/ after validation, not \d+/, ""],
  [/a valid integer.*/, "a whole number"],
  [/Try again in (\d{3,}) s\./, (_, seconds) => `Try again in ${Math.ceil(seconds / 60)} minutes.`],
  [/Try again in (\d+) s\./, "Try again in $1 seconds."],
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
  pack: "model",
  admin: "administrator",
  metadata: "notes",
  valid_until: "last valid day",
  valid_from: "first valid day",
  erase_on: "erasure date",
};
// These sentences name the user's own galleries and groups, which must stay as they are.
const WITH_NAMES = /^(?:The key is only for the \w+|There is no gallery) .*?\.(?= [A-Z]|$)/;

function reworded(detail) {
  const [names = ""] = detail.match(WITH_NAMES) ?? [];
  const words = REWORDINGS.reduce((text, rule) => text.replace(...rule), detail.slice(names.length));
  return names + words.replace(/\b\w+\b/g, (word) => (Object.hasOwn(TERMS, word) ? TERMS[word] : word));
}

/** Returns the problem that an error answer describes. Of several invalid fields, it reports the first. */
export function problemOf({ code, detail }) {
  // A detail may start with a field and a position, as in "image 2: ..." or "groups.0: ...".
  const [, field, position, rest = detail] =
    detail.match(/^([a-z_]+)(?:[. ](\d+))?[\w.\[\]-]*: (.*?)(?:; [a-z_][\w.]*: .*)?$/s) ?? [];
  const [, other] = rest.match(/^It matches the subject ['"](.*)['"]\./) ?? [];
  const text = other ? `It matches ${other}, who is already enrolled.` : (BY_CODE[code] ?? reworded(rest));
  return new Problem(text.replace(/([^.])$/, "$1."), { code, field, position, other, waivable: WAIVER.test(detail) });
}
