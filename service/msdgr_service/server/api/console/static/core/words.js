// The everyday words for the API's terms, and for times and numbers.

/** For each scope: its name, and what it allows. */
export const SCOPES = {
  match: ["Match", "Ask who is in a photo, and get the decision."],
  scores: ["See scores", "See scores and explanations. A thief of such a key can adjust a fake until it matches."],
  enroll: ["Enrol", "Add people, and add photos that match their own."],
  force: ["Skip checks", "Enrol a photo that is poor, or that matches somebody else."],
  read: ["See people", "List and search people, with their groups, dates and notes."],
  photos: ["See photos", "See the photos that a gallery keeps."],
  edit: ["Change people", "Suspend people, and change their groups, dates and notes."],
  delete: ["Erase", "Erase people and their photos."],
  audit: ["See activity", "Watch the doors, and read the audit trail."],
  privacy: ["Privacy requests", "Get a report on a person, and erase them everywhere."],
  metrics: ["Metrics", "Read the metrics for Prometheus."],
  admin: ["Administer", "Do everything, and manage galleries, keys and lockouts."],
};

/** For each reason of an event: a short label, its colour, and the cause in a few words. */
const REASONS = {
  matched: ["Match", "good", "recognised"],
  no_match: ["No match", "bad", "not recognised"],
  suspended: ["Refused: suspended", "warn", "suspended"],
  expired: ["Refused: expired", "warn", "past their last valid day"],
  not_yet_valid: ["Refused: not valid yet", "warn", "before their first valid day"],
  erasure_due: ["Refused: due for erasure", "warn", "due to be erased"],
  not_in_group: ["Refused: wrong group", "warn", "not in a group of this door"],
  not_live: ["Refused: not live", "bad", "the face did not pass the liveness check"],
  locked: ["Refused: locked", "warn", "locked out after too many failed attempts"],
  unknown_subject: ["Refused: unknown id", "warn", "nobody has the id that was given"],
  not_enrolled: ["Refused: not enrolled", "warn", "no photo of this kind is enrolled"],
  door_failed: ["Door failed", "bad", "the door did not open"],
  compared: ["Comparison", "", "nobody passed"],
};

/** Why a face is not live. */
const LIVENESS_CAUSES = {
  attack: "the face looks like a photo or a screen",
  scene: "the camera saw none of its usual scene, as when a picture fills the frame",
  framing: "too little shows around the face to check that it is live",
  light: "the face is too dark to check that it is live",
  colour: "the image has no colour, and the face could not be confirmed as live",
};

/** Why a match opened no door. */
export const DOOR_CAUSES = {
  not_confirmed: "the relay did not confirm it",
  too_late: "the answer came too late",
  other_face: "the match was for a face beside the visitor's",
};
export const REASON_LABELS = Object.fromEntries(Object.entries(REASONS).map(([reason, [label]]) => [reason, label]));

/** A reason that this console does not know is a refusal. */
export function reasonOf(reason, livenessCause) {
  const [label, tone, cause] = REASONS[reason] ?? [`Refused: ${spaced(reason)}`, "warn", spaced(reason)];
  return { label, tone, cause: (reason === "not_live" && LIVENESS_CAUSES[livenessCause]) || cause };
}

export const spaced = (name) => name.replaceAll("_", " ");
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Returns a name as the user meant it, without the extra spaces that a screen does not show. */
export const tidy = (name) => name.trim().replace(/\s+/g, " ").normalize();

/** Formats a day such as 2031-05-04, or a time. */
export function when(value) {
  if (value.length === 10) return new Date(`${value}T12:00`).toLocaleDateString(undefined, { dateStyle: "medium" });
  return new Date(value).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** Formats a time with its seconds, and with its day unless that is today. */
export function clock(value) {
  const time = new Date(value);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString(undefined, { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
}

export function qualityOf(quality) {
  const [label, tone] = quality >= 0.5 ? ["Good", "good"] : quality >= 0.25 ? ["Fair", "warn"] : ["Poor", "bad"];
  return { label: `${label} quality, ${Math.round(100 * quality)}%`, tone };
}
