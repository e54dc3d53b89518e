// Enrols photos, and asks the user about each refusal that they may overrule.

import { call, find, personPath } from "../core/api.js";
import { may } from "../core/session.js";
import { textOf, when } from "../core/words.js";
import { portrait } from "../photos/portraits.js";
import { thumbnailOf } from "../photos/stage.js";
import { note } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { box, el, faint } from "../ui/dom.js";
import { statusBadges } from "./status.js";

const PHOTOS_SHOWN = 3;

/** Returns the new photos beside those of an enrolled person, so that the user can see whether they are the same. */
async function sideBySide(photos, gallery, subject_id) {
  const person = may("read") && (await find(personPath({ gallery, subject_id })));
  const kept = person && may("photos") ? person.templates.filter(({ image_kept }) => image_kept) : [];
  const side = (title, ...pictures) => box("stack tight", el("strong", {}, title), box("row faces", pictures));
  const enrolled = kept.length
    ? kept.slice(0, PHOTOS_SHOWN).map((each) => portrait(person, each))
    : faint(person && may("photos") ? "No photo of them is kept." : "This key may not see their photos.");
  const known = person && [
    `Enrolled ${when(person.created_at)}`,
    person.groups.join(", "),
    ...Object.values(person.metadata).map(textOf),
  ];
  return box(
    "beside",
    side("New", photos.slice(0, PHOTOS_SHOWN).map(thumbnailOf)),
    box(
      "stack tight",
      side(subject_id, enrolled),
      person && [box("row", statusBadges(person)), el("small", {}, known.filter(Boolean).join(" · "))],
    ),
  );
}

async function agreesToAdd({ gallery, subject_id }, photos) {
  const body = [
    await sideBySide(photos, gallery, subject_id),
    el(
      "p",
      {},
      "If this is the same person, you can add the photos to them. Their groups, dates and notes stay as they are.",
    ),
    note("warn", `If it is somebody else, cancel and choose another name. They would pass as ${subject_id}.`),
  ];
  return ask({ title: `${subject_id} is already enrolled`, body, action: "Add the photos" });
}

async function agreesToSkip({ code, message, position, other }, { gallery, subject_id, mode }, photos) {
  const enrolled = other ?? (code === "subject_mismatch" && mode === "add" && subject_id);
  const refused = [photos[(position ?? 1) - 1]];
  const body = [
    note("warn", `Photo${position ? ` ${position}` : ""}: ${message}`),
    enrolled && (await sideBySide(refused, gallery, enrolled)),
    code === "subject_mismatch" && el("p", {}, `Whoever is in this photo will pass as ${subject_id}.`),
    photos.length > 1 && el("p", {}, `This check is then skipped for all ${photos.length} photos.`),
    faint("The audit trail records that you skipped this check."),
  ];
  return ask({ title: "Enrol this photo anyway?", body, action: "Enrol anyway", danger: true });
}

/** Returns the answer with `isNew`, or null if the user gives up. Once the signal `page` has fired, nothing is asked. */
export async function enrolAsking(fields, details, photos, page) {
  try {
    return { ...(await call("POST", "enroll", { ...fields, ...details })), isNew: fields.mode === "create" };
  } catch (problem) {
    if (page.aborted) throw problem;
    if (problem.code === "exists")
      return (await agreesToAdd(fields, photos)) ? enrolAsking({ ...fields, mode: "add" }, {}, photos, page) : null;
    if (!problem.waivable || !may("force") || !(await agreesToSkip(problem, fields, photos))) throw problem;
    return enrolAsking({ ...fields, allow: [...fields.allow, problem.code] }, details, photos, page);
  }
}
