// The galleries and their settings.

import { link } from "../core/address.js";
import { call, path } from "../core/api.js";
import { galleries } from "../core/lookups.js";
import { counted } from "../core/words.js";
import { button, empty, field, heading, input } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { badge, box, el } from "../ui/dom.js";
import { GALLERY_NAME } from "../ui/fields.js";
import { keepPhotosField, learnField, livenessField } from "../ui/gallery-settings.js";
import { pagedList } from "../ui/list.js";
import { toast } from "../ui/toast.js";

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

function row(info, changed) {
  const { gallery, keep_images, liveness, learn, snapshot_hours, modalities } = info;
  const url = path`galleries/${gallery}`;
  // The row may be old, so each dialog reads the gallery again.
  async function change() {
    const now = await call("GET", url);
    async function work(values) {
      const settings = settingsOf(values);
      const warning = {
        title: "Destroy the kept photos?",
        body: el("p", {}, "People still match without them, but this cannot be undone."),
        action: "Destroy the photos",
        danger: true,
      };
      if (now.keep_images && !settings.keep_images && !(await ask(warning))) throw new Error("Nothing was changed.");
      const forgetting = {
        title: "Destroy what the gallery has learnt?",
        body: el("p", {}, "People still match by their enrolled photos, but this cannot be undone."),
        action: "Stop learning",
        danger: true,
      };
      if (now.learn && !settings.learn && !(await ask(forgetting))) throw new Error("Nothing was changed.");
      await call("PATCH", url, settings);
    }
    if (!(await ask({ title: `Settings of ${gallery}`, body: settingsFields(now), action: "Save", work }))) return;
    toast(`The settings of ${gallery} are saved.`);
    await changed();
  }
  async function remove() {
    const people = headcount(await call("GET", url));
    const body = el(
      "p",
      {},
      `The gallery and its ${people} are destroyed. This cannot be undone. Anybody who is also in another gallery stays there.`,
    );
    const work = () => call("DELETE", url, { erase_subjects: true });
    if (!(await ask({ title: `Erase ${gallery}?`, body, action: "Erase", danger: true, mustType: gallery, work })))
      return;
    toast(`The gallery ${gallery} was erased.`);
    await changed();
  }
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
      button("Settings", change, { icon: "edit", about: `of ${gallery}`, className: "quiet compact" }),
      button("Erase", remove, { icon: "erase", about: gallery, className: "quiet compact danger" }),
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
