// One plain sentence for each kind of audit entry.

import { DOOR_CAUSES, counted, listed, reasonOf, spaced } from "../core/words.js";
import { el } from "../ui/dom.js";
import { UNRECOGNISED, eventOf, isEvent, personLink } from "./attempts.js";
import { galleryChanges, keyTerms, personChanges } from "./changes.js";

const changes = (phrases) => (phrases.length ? `: it ${listed(phrases)}` : "");

function update({ person, details }) {
  const onlySuspension = Object.entries(details).every(
    ([name, value]) => name === "suspended" || (name === "metadata" && !value),
  );
  if (onlySuspension && "suspended" in details) return [details.suspended ? "suspended " : "reinstated ", person];
  return ["updated ", person, changes(personChanges(details))];
}

function enrolment({ person, details, outcome, action }) {
  if (outcome === "dry_run") return ["tried an enrolment of ", person, ", which stored nothing"];
  // In an enrolment, a date that is null was left as it is.
  const made = personChanges(Object.fromEntries(Object.entries(details).filter(([, value]) => value !== null)));
  if (details.force || details.allow?.length) made.push("skipped a check");
  const added = details.added?.length;
  if (!added && made.length) return ["updated ", person, " in an enrolment", changes(made)];
  if (!added) return ["sent a photo that ", person, " already had"];
  const part = details.modality === "iris" ? "eye" : "face";
  if (action === "enroll_snapshot") return [`added the ${part} from an attempt to `, person, changes(made)];
  return ["enrolled ", person, ` with ${counted(added, "new photo")}`, changes(made)];
}

function erasure({ person, details, gallery }) {
  return ["erased ", person, details.with_gallery && ` together with the gallery ${gallery}`];
}

function erasureEverywhere({ person, gallery }) {
  if (gallery) return ["erased ", person, " from every gallery"];
  return ["tried to erase ", person, ", but no gallery had that exact name, so it only blocked the name"];
}

function wrongMatch({ person, details: { removed } }) {
  return [
    "marked a match of ",
    person,
    " as wrong",
    removed > 0 && `, which removed ${counted(removed, "view")} of them`,
  ];
}

/** For each action: its label in the filter, what a refused key was trying to do, and the words for what was done. */
const ACTIONS = {
  identify: ["Identification", "identify somebody"],
  verify: ["Verification", "verify somebody"],
  report_door_failure: ["Door that did not open", "report a door's failure"],
  look: [
    "Camera's early look",
    "identify somebody",
    ({ camera, reason, details }) =>
      `took a look${camera ? ` at ${camera}` : ""} that let nobody in yet: ${reasonOf(reason, details.liveness_cause).cause}`,
  ],
  enroll: ["Enrolment", "enrol somebody", enrolment],
  enroll_snapshot: ["Face added from an attempt", "add the face from an attempt", enrolment],
  mark_wrong: ["Match marked as wrong", "mark a match as wrong", wrongMatch],
  update_subject: ["Change to a person", "change a person", update],
  update_person: ["Change in all galleries", "change a person", update],
  delete_subject: ["Erasure from one gallery", "erase a person", erasure],
  erase_person: ["Erasure from all galleries", "erase a person", erasureEverywhere],
  report_person: ["Report on a person", "get a report", ({ person }) => ["made a report on ", person]],
  lift_block: ["Block lifted", "lift a block", ({ person }) => ["let staff lists enrol ", person, " again"]],
  get_image: ["Photo viewed", "see a photo", ({ person }) => ["looked at a photo of ", person]],
  delete_template: [
    "Photo removed",
    "remove a photo",
    ({ person, details }) => [`removed a ${details.learnt ? "learnt view" : "photo"} of `, person],
  ],
  learn_template: ["View learnt", "add a view", ({ person }) => ["let the gallery learn a new view of ", person]],
  import_subject: [
    "Change by an import",
    "import a person",
    ({ person, details }) => ["imported ", person, changes(personChanges(details))],
  ],
  import_subjects: ["Import refused", "import several people"],
  remove_leaver: [
    "Leaver suspended",
    "remove a leaver",
    ({ person }) => ["suspended ", person, ", who is no longer on the staff list"],
  ],
  record_sync: [
    "Staff list applied",
    "apply a staff list",
    ({ gallery, details }) => `applied the staff list ${details.list_name} to the gallery ${gallery}`,
  ],
  accept_threshold: [
    "Liveness threshold accepted",
    "change a liveness threshold",
    ({ camera, details: { light, before, threshold } }) =>
      `changed the ${light} liveness threshold of ${camera} from ${before} to ${threshold}`,
  ],
  reset_threshold: [
    "Liveness thresholds reset",
    "reset the liveness thresholds",
    ({ camera }) => `reset the liveness thresholds of ${camera}`,
  ],
  forget_camera: ["Camera forgotten", "forget a camera", ({ camera }) => `took the camera ${camera} off the list`],
  watch_events: ["Watching refused", "watch the doors"],
  create_gallery: [
    "Gallery created",
    "create a gallery",
    ({ gallery, details }) => [`created the gallery ${gallery}`, changes(galleryChanges(details))],
  ],
  update_gallery: [
    "Gallery changed",
    "change a gallery",
    ({ gallery, details }) => [`changed the settings of the gallery ${gallery}`, changes(galleryChanges(details))],
  ],
  delete_gallery: [
    "Gallery erased",
    "erase a gallery",
    ({ gallery, details }) => `erased the gallery ${gallery}, with ${counted(details.subjects, "person", "people")}`,
  ],
  create_key: ["Key created", "create a key", ({ details }) => `created the key ${details.name}, ${keyTerms(details)}`],
  revoke_key: [
    "Key revoked",
    "revoke a key",
    ({ details, keyNames }) => `revoked the key ${keyNames.get(details.key_id) ?? details.key_id}`,
  ],
  export: [
    "Export",
    "export",
    ({ details }) => (details.erasures_only ? "exported the list of erasures" : "exported all data"),
  ],
  start_restore: ["Restore started", "restore", () => "started to restore an export"],
  restore_subject: ["Person restored", "restore", ({ person }) => ["restored ", person, " from an export"]],
  restore: ["Restore finished", "restore", () => "finished restoring an export"],
  reextract: [
    "Model changed",
    "change a model",
    ({ details }) => `measured ${counted(details.templates, "photo")} again with the model ${details.pack_id}`,
  ],
  publish_scoring: [
    "Calibration published",
    "publish a calibration",
    ({ details }) => `published a calibration for the model ${details.pack_id}`,
  ],
  rotate_key: ["Master key changed", "change the master key", () => "changed the master key"],
  trust_clock: ["Clock confirmed", "confirm the clock", () => "confirmed that the server's clock is right"],
};
export const ACTION_LABELS = Object.entries(ACTIONS).map(([action, [label]]) => [action, label]);

const REFUSALS = {
  forbidden: "the key does not allow it",
  locked: "the person is locked out",
  duplicate: "the photo matches somebody else",
  subject_mismatch: "the photo does not look like the person",
};

function decision(entry) {
  const { gallery, reason, subject, action, camera, key_name } = entry;
  const where = [camera ? " at " : " through the key ", el("strong", {}, camera ?? key_name)];
  const { subject_id, claimed_subject_id } = eventOf(entry);
  if (action === "verify" && !subject && ["matched", "no_match"].includes(reason)) {
    return [
      "The key ",
      el("strong", {}, key_name),
      ` compared two photos, and found ${reason === "matched" ? "a" : "no"} match`,
    ];
  }
  const unknown = UNRECOGNISED.includes(reason) ? "Somebody" : "A person who has since been erased";
  const who = subject_id
    ? personLink(gallery, subject_id)
    : claimed_subject_id
      ? ["Somebody claiming to be ", personLink(gallery, claimed_subject_id)]
      : unknown;
  if (reason === "door_failed")
    return [who, " was recognised", where, `, but the door did not open: ${DOOR_CAUSES[entry.details.cause]}`];
  if (reason === "matched" || reason === "no_match") return [who, ` was ${reasonOf(reason).cause}`, where];
  return [who, " was refused", where, `: ${reasonOf(reason, entry.details.liveness_cause).cause}`];
}

/**
 * Returns the sentence, as text and links. `keyNames` maps the ids of keys to their names.
 * `name` is the one that the entry was found under. The entry itself does not name somebody who is erased.
 */
export function sentenceOf(entry, keyNames, name) {
  const { action, outcome, gallery, subject, key_name, camera } = entry;
  if (isEvent(entry)) {
    const closest = entry.closest && [
      " The closest was ",
      personLink(gallery, entry.closest),
      ", which is unconfirmed.",
    ];
    return [decision(entry), ".", closest, entry.marked_wrong && " This match was marked as wrong."];
  }
  const actor = ["The key ", el("strong", {}, key_name), " "];
  const [, intention = `make the call "${spaced(action)}"`, words] = ACTIONS[action] ?? [];
  const where = camera && action !== "forget_camera" ? ` at ${camera}` : "";
  const person = subject?.subject_id
    ? personLink(gallery, subject.subject_id)
    : name || `the person with the pseudonym ${subject?.pseudonym.slice(0, 8)}`;
  if (outcome in REFUSALS)
    return [actor, `tried to ${intention}`, subject && [" (", person, ")"], `${where}, but ${REFUSALS[outcome]}.`];
  return [actor, words ? words({ ...entry, person, keyNames }) : `made the call "${spaced(action)}"`, "."];
}
