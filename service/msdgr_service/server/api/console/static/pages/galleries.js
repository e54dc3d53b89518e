// The galleries and their settings.

import { link } from "../core/address.js";
import { call, find, path } from "../core/api.js";
import { galleries } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { changesOf, destroy, saveChanges } from "../core/saving.js";
import { counted } from "../core/words.js";
import { button, empty, field, heading, input, note } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { badge, box, el } from "../ui/dom.js";
import { GALLERY_NAME } from "../ui/fields.js";
import { keepPhotosField, learnField, livenessField } from "../ui/gallery-settings.js";
import { pagedList } from "../ui/list.js";
import { toast, warningToast } from "../ui/toast.js";

const MAX_SNAPSHOT_HOURS = 90 * 24;

function settingsFields({ keep_images, liveness, learn, snapshot_hours = 0 }) {
  const hours = input("snapshot_hours", {
    type: "number",
    min: 0,
    max: MAX_SNAPSHOT_HOURS,
    step: "any",
    value: snapshot_hours,
    required: true,
  });
  const hint = "A snapshot is a small picture of the face in each attempt, strangers' too. With 0, none is taken.";
  return [
    keepPhotosField(keep_images),
    livenessField(liveness),
    learnField(learn),
    field("Hours to keep snapshots", hours, hint),
  ];
}

const settingsOf = (values) => ({
  keep_images: values.get("keep_images") === "true",
  liveness: values.get("liveness"),
  learn: values.has("learn"),
  snapshot_hours: Number(values.get("snapshot_hours")),
});

const headcount = ({ subjects }) => counted(subjects, "person", "people");

/** Returns a question for each kind of data that the changes destroy. */
function losses(before, { keep_images, learn, snapshot_hours: hours }) {
  const older = hours ? `the snapshots that are older than ${counted(hours, "hour")}` : "all snapshots";
  return [
    keep_images === false && ["Destroy the kept photos?", "People still match without them", "Destroy the photos"],
    learn === false && [
      "Destroy what the gallery has learnt?",
      "People still match by their enrolled photos",
      "Stop learning",
    ],
    hours < before.snapshot_hours && [
      `Destroy ${older}?`,
      "The attempts stay in the audit trail",
      "Destroy the snapshots",
    ],
  ]
    .filter(Boolean)
    .map(([title, rest, action]) => ({
      title,
      body: el("p", {}, `${rest}, but this cannot be undone.`),
      action,
      danger: true,
    }));
}

/** Saves only the settings that the user changes. If somebody else has changed the same, it starts again from theirs. */
async function changeSettings(before, warning) {
  const { gallery } = before;
  let now;
  async function work(values) {
    const changes = changesOf(settingsOf(values), before);
    for (const question of losses(before, changes))
      if (!(await ask(question))) throw new Problem("Nothing was changed.");
    if (!Object.keys(changes).length) return;
    await saveChanges(path`galleries/${gallery}`, before, changes).catch(
      (problem) => (now = problem.now) ?? Promise.reject(problem),
    );
  }
  const body = [warning, settingsFields(before)];
  if (!(await ask({ title: `Settings of ${gallery}`, body, action: "Save", work }))) return;
  if (!now) return toast(`The settings of ${gallery} are saved.`);
  const words =
    "Nothing was saved, because somebody else has changed the settings meanwhile. These are the settings now.";
  await changeSettings(now, Object.assign(note("warn", words), { role: "alert" }));
}

async function eraseGallery(info) {
  const { gallery } = info;
  const body = el(
    "p",
    {},
    `The gallery and its ${headcount(info)} are destroyed. This cannot be undone. Anybody who is also in another gallery stays there.`,
  );
  const work = () => destroy(path`galleries/${gallery}`, { erase_subjects: true });
  if (await ask({ title: `Erase ${gallery}?`, body, action: "Erase", danger: true, mustType: gallery, work }))
    toast(`The gallery ${gallery} was erased.`);
}

function row(info, changed) {
  const { gallery, keep_images, liveness, learn, snapshot_hours, modalities } = info;
  // The row may be old, so each dialog reads the gallery again.
  const opening = (dialog) => async () => {
    const now = await find(path`galleries/${gallery}`);
    if (now) await dialog(now);
    else warningToast(`Somebody else has erased the gallery ${gallery}.`);
    await changed();
  };
  const models = Object.values(modalities).map(({ pack_id }) => `model ${pack_id}`);
  const settings = [
    keep_images ? "Photos kept" : "Photos not kept",
    { observe: "Liveness recorded", require: "Liveness required" }[liveness],
    learn && "Learns from the doors",
    snapshot_hours > 0 && `Snapshots for ${counted(snapshot_hours, "hour")}`,
  ];
  return el(
    "li",
    { className: "thing" },
    box(
      "words",
      el("a", { href: link("people", { gallery }) }, gallery),
      el("small", {}, [headcount(info), ...models].join(" · ")),
    ),
    box(
      "row status",
      settings.filter(Boolean).map((label) => badge({ label })),
    ),
    box(
      "buttons",
      button("Settings", opening(changeSettings), { icon: "edit", about: `of ${gallery}`, className: "quiet compact" }),
      button("Erase", opening(eraseGallery), { icon: "erase", about: gallery, className: "quiet compact danger" }),
    ),
  );
}

export async function galleriesPage() {
  const fetchPage = async () => ({ rows: (await galleries()).map((info) => row(info, list.load)) });
  const list = pagedList("Galleries", fetchPage, () => empty("galleries", "There is no gallery yet."));
  async function create() {
    const body = [field("Name", input("gallery", GALLERY_NAME)), settingsFields({})];
    const work = (values) =>
      call("POST", "galleries", { gallery: values.get("gallery").trim(), ...settingsOf(values) });
    if (!(await ask({ title: "New gallery", body, action: "Create the gallery", work }))) return;
    toast("The gallery is ready.");
    await list.load();
  }
  await list.load();
  const sentence = "A gallery is a set of people that a door searches, such as one site's staff.";
  return [heading("Galleries", sentence, button("New gallery", create, { icon: "add", className: "main" })), list];
}
