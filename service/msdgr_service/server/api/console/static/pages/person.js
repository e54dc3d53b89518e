// One person's page. Everything about them is shown and changed here.

import { attemptHistory } from "../activity/history.js";
import { go, link } from "../core/address.js";
import { call, find, path, personPath } from "../core/api.js";
import { galleryNames, groupNames, recordsOf } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { destroy, saveChanges } from "../core/saving.js";
import { may, mayErase, session } from "../core/session.js";
import { listed, qualityOf, textOf, when } from "../core/words.js";
import { acting, confirmErasureDate, erase, suspendButton } from "../people/actions.js";
import { carriedOver, detailsEditor, valuesOf } from "../people/details.js";
import { downloadReport } from "../people/report.js";
import { lastValid, statusBadges } from "../people/status.js";
import { portrait } from "../photos/portraits.js";
import { showProblem } from "../ui/attempt.js";
import { actions, button, card, empty, form, heading, note, submit } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { badge, box, el, faint, facts, fill } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { toast } from "../ui/toast.js";
import { forgetUnsaved } from "../ui/unsaved.js";

const CLASH =
  "Nothing was saved, because somebody else has changed this person meanwhile. The form now has their changes and yours. Check it, and save again.";
const REPLACED =
  "Nothing was saved. The person was erased meanwhile, and this name was enrolled again. It may now be somebody else's.";

function summary(person, changed) {
  const { subject_id: name, gallery } = person;
  const remove = () => erase(name, gallery).then(() => changed());
  const origin = `In the gallery ${gallery} since ${when(person.created_at)}.${person.managed_by ? ` The staff list ${person.managed_by} keeps them up to date.` : ""}`;
  return box(
    "card profile",
    portrait(person),
    box("titles", el("h1", { tabIndex: -1 }, name), box("row", statusBadges(person)), faint(origin)),
    box(
      "row",
      suspendButton(person, changed),
      may("privacy") &&
        session.isUnlimited &&
        button("Download report", () => downloadReport(name), { icon: "download" }),
      mayErase() && button("Erase", remove, { icon: "erase", about: name, className: "danger" }),
    ),
  );
}

function lockout(person, changed) {
  async function unlock() {
    await call("PATCH", personPath(person), { unlock: true });
    toast(`${person.subject_id} is unlocked.`);
  }
  const words = `Too many attempts under this name have failed. It is locked until ${when(person.locked_until)}.`;
  const remedy = may("admin")
    ? box(
        "row",
        button("Unlock", () => acting(person, unlock, changed), { icon: "unlock" }),
      )
    : faint("An administrator can unlock it sooner.");
  return card("Lockout", note("warn", words), remedy);
}

/** Returns the button that removes a photo or a learnt view. Its question also has the `remarks`. */
function removeButton({ gallery }, { template_id, learnt }, at, changed, remarks) {
  const kind = learnt ? "view" : "photo";
  const about = `${kind} ${at + 1}`;
  async function remove() {
    const body = [el("p", {}, "This cannot be undone."), remarks];
    const work = () => destroy(path`galleries/${gallery}/templates/${template_id}`);
    if (!(await ask({ title: `Remove ${about}?`, body, action: "Remove", danger: true, work }))) return;
    toast(`The ${kind} was removed.`);
    await changed();
  }
  return may("delete") && button("Remove", remove, { about, className: "quiet danger" });
}

function photos(person, changed) {
  const { subject_id: name, gallery } = person;
  const templates = person.templates.filter(({ learnt }) => !learnt);
  function tile(template, at) {
    const { modality, quality, created_at } = template;
    const last = templates.filter((each) => each.modality === modality).length === 1;
    const remover = removeButton(person, template, at, changed, [
      person.templates.length > templates.length && faint("The views that were learnt with it are removed too."),
      last && note("warn", `This is their only ${modality} photo. Without it, their ${modality} cannot be recognised.`),
    ]);
    return el(
      "li",
      {},
      portrait(person, template),
      badge(qualityOf(quality)),
      el("small", {}, `${modality === "iris" ? "Iris" : "Face"}, ${when(created_at)}`),
      remover,
    );
  }
  const why = !templates.length
    ? "They have no photo, so they cannot be recognised."
    : templates.some(({ image_kept }) => !image_kept)
      ? "Where a photo was not kept, only its measurements are stored."
      : !may("photos") && "The photos are kept, but this key may not see them.";
  const add =
    may("enroll") &&
    el("a", { href: link("enrol", { gallery, to: name }), className: "button" }, icon("add"), "Add a photo");
  return card(
    "Photos",
    el("ul", { className: "photos" }, templates.map(tile)),
    why && faint(why),
    add && box("row", add),
  );
}

function learntViews(person, changed) {
  const views = person.templates.filter(({ learnt }) => learnt);
  function item(view, at) {
    const { quality, created_at } = view;
    const remover = removeButton(person, view, at, changed, faint("The gallery can learn another view in its place."));
    return el("li", {}, box("words", `Learnt ${when(created_at)}`), box("row", badge(qualityOf(quality)), remover));
  }
  const what = faint("Only measurements of these views are stored, and no picture.");
  return views.length > 0 && card("Learnt from the doors", el("ul", { className: "rows" }, views.map(item)), what);
}

/** `changed(true, clash)` shows the form anew. `clash` has the changes that were refused because of somebody else's. */
function details(person, groups, changed, draft) {
  const dates = {
    "First valid day": person.valid_from,
    "Last valid day": lastValid(person),
    "Erasure date": person.erase_on,
  };
  if (!may("edit")) {
    const days = Object.entries(dates).map(([label, day]) => [label, day ? when(day) : "None"]);
    const notes = Object.entries(person.metadata).map(([kind, value]) => [kind, textOf(value)]);
    return card("Details", facts([["Groups", listed(person.groups) || "None"], ...days, ...notes]));
  }
  const editor = detailsEditor(groups, person, draft);
  let clash;
  async function save() {
    const changes = editor.changes();
    if (!Object.keys(changes).length) return toast("There was nothing to save.");
    if (changes.erase_on && !(await confirmErasureDate(person, changes.erase_on))) return;
    editor.inert = true; // The form is about to be replaced, with anything that is typed into it meanwhile.
    await acting(
      person,
      () => send(changes),
      () => changed(true, clash),
    ).finally(() => (editor.inert = false));
  }
  async function send(changes) {
    try {
      await saveChanges(personPath(person), person, changes, valuesOf);
    } catch (problem) {
      if (!problem.now) throw problem;
      clash = { changes, before: person };
      return;
    }
    const undone = person.managed_by && Object.keys(changes).some((field) => field !== "metadata");
    toast(
      "The changes are saved.",
      undone && ` The next sync may undo them. Change the staff list ${person.managed_by} too.`,
    );
  }
  const atRisk =
    person.changed_by_hand.length > 0 &&
    note("warn", `The staff list ${person.managed_by} may undo what was changed here. No list lifts a suspension.`);
  const node = form("card", save, el("h2", {}, "Details"), atRisk, editor, actions(submit("Save changes")));
  return Object.assign(node, { hasUnsaved: editor.isChanged });
}

function elsewhere(person, records, changed) {
  const name = person.subject_id;
  const others = records.filter(({ gallery }) => gallery !== person.gallery);
  const item = (record) =>
    el(
      "li",
      {},
      box("words", el("a", { href: link("person", { gallery: record.gallery, name }) }, record.gallery)),
      box("row", statusBadges(record)),
    );
  async function suspendEverywhere() {
    const { galleries } = await call("PATCH", path`people/${name}`, { suspended: true });
    toast(`${name} is suspended in ${listed(galleries)}.`);
  }
  const offer = others.length > 0 && may("edit") && session.isUnlimited && records.some(({ suspended }) => !suspended);
  return card(
    "Other galleries",
    others.length
      ? el("ul", { className: "rows" }, others.map(item))
      : faint(
          !session.key.galleries.length
            ? "They are in no other gallery."
            : "They are in no other gallery that this key may use.",
        ),
    offer &&
      box(
        "row",
        button("Suspend everywhere", () => acting(person, suspendEverywhere, changed), { icon: "suspend" }),
      ),
  );
}

export async function personPage({ gallery = "", name = "" }) {
  const back = el("a", { href: link("people"), className: "back" }, icon("back"), "All people");
  if (!gallery || !name || !(await find(personPath({ gallery, subject_id: name })))) {
    return [
      back,
      heading(name || "Person"),
      card(null, empty("person", "This person is not in the gallery. They may have been erased.")),
    ];
  }
  const [top, pictures, places, editable] = [box("stack"), box("stack"), box("stack"), box("stack")];

  /** Shows the person as they are stored now. Unless `withDetails` is true, changes that are not yet saved stay. */
  async function refresh(withDetails = false, clash) {
    const [records, groups] = await Promise.all([recordsOf(name), withDetails && galleryNames().then(groupNames)]);
    const person = records.find((record) => record.gallery === gallery);
    if (!person) {
      forgetUnsaved();
      return go("people");
    }
    fill(top, summary(person, refresh), person.locked_until && lockout(person, refresh));
    fill(pictures, photos(person, refresh), learntViews(person, refresh));
    fill(places, elsewhere(person, records, refresh));
    if (!withDetails) return;
    const isSame = clash?.before.created_at === person.created_at;
    const draft = isSame ? carriedOver(clash.changes, clash.before, person) : {};
    fill(editable, details(person, groups, refresh, draft));
    if (clash) showProblem(editable.firstChild, new Problem(isSame ? CLASH : REPLACED));
  }
  const [recent] = await Promise.all([
    may("audit") && attemptHistory({ gallery, subject_id: name }, refresh),
    refresh(true),
  ]);
  return [back, top, box("columns", box("stack", pictures, recent, places), editable)];
}
