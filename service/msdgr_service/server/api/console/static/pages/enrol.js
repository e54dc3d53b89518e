// Enrols a person, or adds photos to one who is enrolled.

import { personLink } from "../activity/attempts.js";
import { go, leaving, link, remember } from "../core/address.js";
import { call, find, path, personPath } from "../core/api.js";
import { galleries, groupNames, storedName } from "../core/lookups.js";
import { Problem, dropped } from "../core/problems.js";
import { may, session } from "../core/session.js";
import { counted, tidy } from "../core/words.js";
import { confirmErasureDate } from "../people/actions.js";
import { detailsEditor } from "../people/details.js";
import { enrolAsking } from "../people/enrolling.js";
import { mayPass } from "../photos/inspection.js";
import { picker } from "../photos/picker.js";
import { actions, button, field, form, heading, input, note, submit } from "../ui/controls.js";
import { badge, box, el, fill } from "../ui/dom.js";
import { galleryField, modalityField } from "../ui/fields.js";
import { keepPhotosField } from "../ui/gallery-settings.js";
import { toast } from "../ui/toast.js";
import { forgetUnsaved } from "../ui/unsaved.js";

/** Returns the fields for the photos. Of a photo with several faces, only the part around the chosen one is sent. */
async function imageFields(photos, show) {
  await Promise.all(photos.map((photo) => photo.inspected));
  // Without an inspection, it is not known which face would be enrolled.
  const unseen = photos.find(({ problem }) => mayPass(problem));
  if (unseen) throw unseen.problem;
  const crowded = photos.filter(({ faces, clicked }) => faces.length > (clicked ? 0 : 1));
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

/** Creates the gallery. It may exist: an earlier try may have failed on the photo, or somebody else may have made it. */
async function prepareGallery(gallery, keep_images) {
  const url = path`galleries/${gallery}`;
  const exists = await find(url);
  if (!exists) return call("POST", "galleries", { gallery, keep_images });
  if (exists.keep_images === keep_images) return;
  if (exists.subjects === 0) return call("PATCH", url, { keep_images, if_version: exists.version });
  const keeps = exists.keep_images ? "keeps" : "does not keep";
  throw new Problem(
    `Somebody else has just made the gallery ${gallery}, and it ${keeps} the photos. Choose the same, or another gallery.`,
  );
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
  const [page, { key }] = [leaving(), session];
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
    gallery.onchange = modality.onchange = ({ target }) => {
      remember({ ...settings(), to }, true);
      explainKeeping();
      photos.inspectAgain(modality.contains(target));
    };
    gallery.hidden = Boolean(to);

    /** Enrols what the form shows at this moment. Returns the answer, or null if the user gives up. */
    async function send(values) {
      const { gallery, modality } = settings();
      const typed = tidy(values.get("subject_id"));
      const { metadata, ...others } = details ? details.changes() : {};
      const chosen = await photos.read();
      if (others.erase_on && !(await confirmErasureDate({ subject_id: typed, gallery }, others.erase_on))) return null;
      const images = await imageFields(chosen, photos.show);
      // Adding a photo to a name that is gone would enrol it again, without its groups and dates.
      if (to && may("read") && !(await find(personPath({ gallery, subject_id: to }))))
        throw new Problem(`${to} is no longer in the gallery ${gallery}. They may have been erased.`);
      if (values.has("keep_images")) await prepareGallery(gallery, values.get("keep_images") === "true");
      const subject_id = to ?? (await storedName([gallery], typed));
      const fields = { gallery, modality, ...images, subject_id, mode: to ? "add" : "create", allow: [] };
      return enrolAsking(fields, { ...others, metadata: metadata && JSON.stringify(metadata) }, chosen, page);
    }

    async function enrol(values) {
      fill(done);
      const { gallery } = settings();
      const answer = await send(values).catch(async (problem) => {
        if (session.key !== key) throw dropped();
        if (!page.aborted) throw await photos.explain(problem);
        const cause = problem.code === "dropped" ? "You left the page too soon." : problem.message;
        throw new Problem(`The photos of ${values.get("subject_id")} were not enrolled. ${cause}`);
      });
      if (!answer) return name.focus();
      session.gallery = gallery;
      const added = counted(answer.added, "new photo");
      if (page.aborted) return toast(`${answer.subject_id} is enrolled, with ${added}.`);
      if (to && may("read")) {
        toast(`${to} has ${added}.`);
        forgetUnsaved();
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
    const node = form("card", enrol, box("columns wide-first", photos, facts), buttons);
    node.hasUnsaved = () => (Boolean(name.value) && !photos.isEmpty()) || (details && details.isChanged());
    fill(place, node);
  }

  await startAfresh(wanted, wantedModality);
  return [top, done, place];
}
