// Attempts at a door, as the Live page and a person's page show them. Each has the fields of an event.

import { link } from "../core/address.js";
import { call } from "../core/api.js";
import { may } from "../core/session.js";
import { DOOR_CAUSES, capital, clock, reasonOf } from "../core/words.js";
import { snapshot } from "../photos/portraits.js";
import { badge, box, el } from "../ui/dom.js";

export const UNRECOGNISED = ["no_match", "not_live", "locked", "unknown_subject", "not_enrolled"];
const EVENT_ACTIONS = ["identify", "verify", "report_door_failure"];
export const isEvent = ({ action, reason }) => EVENT_ACTIONS.includes(action) && Boolean(reason);

/** Returns the event that an audit entry stands for. */
export function eventOf(entry) {
  const { entry_id, time, action, reason, subject, details } = entry;
  // Without recognition, an entry's subject is only the one who was claimed, or who came nearest.
  const recognised = subject && !UNRECOGNISED.includes(reason);
  return {
    ...entry,
    decision_id: entry_id,
    at: time,
    reason: action === "verify" && !subject ? "compared" : reason,
    cause: details.cause,
    liveness_cause: details.liveness_cause,
    subject_id: recognised ? subject.subject_id : null,
    claimed_subject_id: action === "verify" ? subject?.subject_id : null,
    erased: Boolean(subject) && !subject.subject_id && reason !== "unknown_subject",
    face_count: details.face_count,
  };
}

/** Returns the newest events that fit the filter, newest first. */
export async function recentAttempts(filter, limit, signal) {
  const pages = await Promise.all(
    EVENT_ACTIONS.map((action) => call("GET", "audit", { ...filter, action, limit }, signal)),
  );
  const events = pages.flatMap(({ entries }) => entries.filter(isEvent).map(eventOf));
  return events.sort((a, b) => new Date(b.at) - new Date(a.at)).slice(0, limit);
}

export const personLink = (gallery, name) =>
  may("read") && gallery ? el("a", { href: link("person", { gallery, name }) }, name) : el("strong", {}, name);

function who({ gallery, subject_id, claimed_subject_id, reason }) {
  if (subject_id) return personLink(gallery, subject_id);
  if (claimed_subject_id)
    return el("span", {}, el("strong", {}, "Somebody"), " claiming to be ", personLink(gallery, claimed_subject_id));
  if (reason === "compared") return el("strong", {}, "Two photos compared");
  return el("strong", {}, UNRECOGNISED.includes(reason) ? "Unknown person" : "Erased person");
}

/** The door is the camera's label, or else the key's name. `buttons` are put under the words. */
export function attemptRow(event, { named = true, buttons = [] } = {}) {
  const { decision_id, at, camera, key_name, gallery, reason, subject_id, face_count } = event;
  const { label, tone, cause } = reasonOf(reason, event.liveness_cause);
  const door = camera ?? key_name;
  const remarks = [
    named && door,
    !["matched", "no_match"].includes(reason) && capital(cause),
    event.cause && capital(DOOR_CAUSES[event.cause]),
    face_count > 1 && `${face_count} faces in view`,
    !named && event.closest && "Unconfirmed",
    event.marked_wrong && "Marked as wrong",
    named && `gallery ${gallery}`,
  ];
  return el(
    "li",
    { className: "attempt", event },
    snapshot(subject_id, decision_id, event.snapshot),
    box(
      "words",
      named ? who(event) : el("strong", {}, door),
      el("small", {}, remarks.filter(Boolean).join(" · ")),
      box("corrections", buttons),
    ),
    box("outcome", badge({ label, tone }), el("time", { dateTime: at }, clock(at))),
  );
}
