// Enrols a person, or adds photos to one who is enrolled.

import { personLink } from "../activity/attempts.js";
import { go, link, remember } from "../core/address.js";
import { call, find, path, personPath } from "../core/api.js";
import { galleries, groupNames, storedName } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { may, session } from "../core/session.js";
import { counted, tidy } from "../core/words.js";
import { detailsEditor } from "../people/details.js";
import { picker } from "../photos/picker.js";
import { actions, button, field, form, heading, input, note, submit } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { badge, box, el, faint, fill } from "../ui/dom.js";
import { galleryField, modalityField } from "../ui/fields.js";
import { keepPhotosField } from "../ui/gallery-settings.js";
import { toast } from "../ui/toast.js";

const WAIVABLE = ["low_quality", "duplicate", "subject_mismatch"];

/** Returns the fields for the photos. Of a photo with several faces, only the part around the chosen one is sent. */
async function imageFields(photos, show) {
  await Promise.all(photos.map((photo) => photo.inspected));
  const crowded = photos.filter(({ faces }) => faces.length > 1);
  const undecided = crowded.find(({ chosen, bitmap }) => !chosen || !bitmap);
  if (undecided) {
    show(undecided);
    const remedy = undecided.bitmap ? "Click the one to enrol." : "Crop it to one.";
    throw new Problem(`It shows several faces. ${remedy}`, { field: "image" });
  }
  const image = await Promise.all(
    photos.map((photo) => (crowded.includes(photo) ? photo.around(photo.chosen) : photo.file)),
  );
  return { image, face: crowded.length ? "center" : undefined };
}

/** Creates the gallery. An earlier try may have done so already, and then failed on the photo. */
async function prepareGallery(gallery, keep_images) {
  const exists = await find(path`galleries/${gallery}`);
  if (!exists) await call("POST", "galleries", { gallery, keep_images });
  else if (exists.subjects === 0) await call("PATCH", path`galleries/${gallery}`, { keep_images });
}

/** Enrols, and asks the user about each refusal that they may overrule. Returns null if they give up. */
async function enrolAsking(fields, details) {
  try {
    return { ...(await call("POST", "enroll", { ...fields, ...details })), isNew: fields.mode === "create" };
  } catch (problem) {
    if (problem.code === "exists") {
      const body = el(
        "p",
        {},
        "If this is the same person, you can add the photos to them. Their groups, dates and notes stay as they are. If it is somebody else, cancel and choose another name.",
      );
      const adding = await ask({ title: `${fields.subject_id} is already enrolled`, body, action: "Add the photos" });
      return adding ? enrolAsking({ ...fields, mode: "add" }, {}) : null;
    }
    if (!WAIVABLE.includes(problem.code) || !may("force") || fields.allow.includes(problem.code)) throw problem;
    const body = [
      note("warn", `Photo${problem.position ? ` ${problem.position}` : ""}: ${problem.message}`),
      faint("The audit trail records that you skipped this check."),
    ];
    if (!(await ask({ title: "Enrol this photo anyway?", body, action: "Enrol anyway", danger: true }))) throw problem;
    return enrolAsking({ ...fields, allow: [...fields.allow, problem.code] }, details);
  }
}

/** Folds the details away. While they are folded, a badge warns that some are filled in. */
function folded(details) {
  const warning = Object.assign(badge({ label: "Filled in", tone: "warn" }), { hidden: true });
  const node = el("details", {}, el("summary", {}, "Groups, dates and notes ", warning), details);
  const isFilled = (control) => (control.type === "checkbox" ? control.checked : control.value);
  node.ontoggle = () => (warning.hidden = node.open || ![...details.querySelectorAll("input")].some(isFilled));
  return node;
}

/** `to` is the name of an enrolled person who gets more photos. */
export async function enrolPage({ gallery: wanted, to, modality: wantedModality }) {
  const done = el("div", { role: "status", className: "alarm" });
  const [top, place] = [box("stack"), box("stack")];

  /** Shows an empty form. Nothing of the person before stays in it, except the gallery and the kind of photo. */
  async function startAfresh(galleryName, modalityName) {
    const known = await galleries();
    const first = may("read") && known.every(({ subjects }) => subjects === 0);
    const [gallery, modality] = [galleryField(known, galleryName), modalityField(modalityName)];
    const settings = () => ({ gallery: gallery.read(), modality: modality.querySelector("select").value });
    const photos = picker("Photo", "image", { settings, choosing: true });
    const name = input("subject_id", { required: true, maxLength: 256, value: to, readOnly: Boolean(to) });
    const details = !to && detailsEditor(await groupNames(known.map((each) => each.gallery)));
    const keeping = box("stack");
    const isNew = () => may("read") && !known.some((each) => each.gallery === gallery.read());
    function explainKeeping() {
      if (isNew() && may("admin")) return keeping.querySelector("fieldset") || fill(keeping, keepPhotosField());
      const keeps = known.find((each) => each.gallery === gallery.read())?.keep_images;
      const words = keeps
        ? "This gallery keeps the photos, encrypted."
        : "This gallery stores only measurements of each face, and not the photos.";
      fill(
        keeping,
        may("read") &&
          el(
            "small",
            {},
            words,
            " ",
            may("admin") ? el("a", { href: link("galleries") }, "Change that") : "An administrator can change that.",
          ),
      );
    }
    explainKeeping();
    gallery.onchange = modality.onchange = () => {
      remember({ ...settings(), to }, true);
      explainKeeping();
      photos.inspectAgain();
    };
    gallery.hidden = Boolean(to);

    async function enrol(values) {
      fill(done);
      const { metadata, ...others } = details ? details.changes() : {};
      const images = await imageFields(await photos.read(), photos.show);
      const { gallery } = settings();
      // Adding a photo to a name that is gone would enrol it again, without its groups and dates.
      if (to && may("read") && !(await find(personPath({ gallery, subject_id: to }))))
        throw new Problem(`${to} is no longer in the gallery ${gallery}. They may have been erased.`);
      if (values.has("keep_images")) {
        await prepareGallery(gallery, values.get("keep_images") === "true");
      }
      const fields = {
        ...settings(),
        ...images,
        subject_id: to ?? (await storedName([gallery], tidy(values.get("subject_id")))),
        mode: to ? "add" : "create",
        allow: [],
      };
      const answer = await enrolAsking(fields, { ...others, metadata: metadata && JSON.stringify(metadata) });
      if (!answer) return name.focus();
      session.gallery = gallery;
      const added = counted(answer.added, "new photo");
      if (to && may("read")) {
        toast(`${to} has ${added}.`);
        return go("person", { gallery, name: to });
      }
      const person = personLink(gallery, answer.subject_id);
      const words = answer.isNew
        ? ["Enrolled ", person, `, with ${added}.`]
        : [person, ` has ${added}. Their status, groups, dates and notes are as before.`];
      fill(done, note("good", words));
      await clear();
      done.scrollIntoView({ block: "nearest" });
    }

    async function clear() {
      const { gallery, modality } = settings();
      photos.clear();
      // If the new form cannot be loaded, this one must not stay, with the last person's details in it.
      await startAfresh(gallery, modality).catch((error) =>
        fill(place, note("bad", error.message, " Reload the page.")),
      );
      place.querySelector("[name=subject_id]")?.focus({ preventScroll: true });
    }

    const more = details && folded(details);
    const facts = box(
      "stack",
      field("Name or id", name, !to && "Doors get this name with each match."),
      gallery,
      keeping,
      modality,
      more,
    );
    const title = to ? `Add a photo of ${to}` : first ? "Enrol the first person" : "Enrol";
    const sentence = first
      ? "Welcome. Nobody is enrolled yet, so start here: one clear photo is enough."
      : "One clear photo of the face is enough. A few different ones are better.";
    const buttons = actions(!to && button("Clear the form", clear, { className: "quiet" }), submit("Enrol"));
    fill(top, heading(title, sentence));
    fill(place, form("card", enrol, box("columns wide-first", photos, facts), buttons));
  }

  await startAfresh(wanted, wantedModality);
  return [top, done, place];
}
