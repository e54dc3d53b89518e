// What can be done to a person. The list of people, a person's page and the privacy page share these.

import { call, path, personPath } from "../core/api.js";
import { recordsOf } from "../core/lookups.js";
import { destroy } from "../core/saving.js";
import { may, session } from "../core/session.js";
import { listed, when } from "../core/words.js";
import { button, note, radios } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { toast, warningToast } from "../ui/toast.js";
import { statusLabel } from "./status.js";

const galleriesOf = (records) => listed(records.map(({ gallery }) => gallery));

/** Runs `work`, and then `changed()`, which shows what is stored. If the person has gone meanwhile, it says so. */
export async function acting({ subject_id, gallery }, work, changed) {
  await work().catch((error) => {
    if (error.code !== "not_found") throw error;
    warningToast(`${subject_id} is no longer in the gallery ${gallery}. Somebody else has erased them.`);
  });
  await changed();
}

async function suspend(person) {
  const { subject_id: name, gallery } = person;
  await call("PATCH", personPath(person), { suspended: true });
  const words = `${name} is suspended in the gallery ${gallery}.`;
  toast(words);
  const active = (await recordsOf(name)).filter(({ status }) => status === "active");
  if (active.length) warningToast(words, ` They still match in ${galleriesOf(active)}.`);
}

/** Returns a sentence for each status that keeps the person out of some galleries. */
function stillRefused(records) {
  const barred = records.filter(({ status }) => status !== "active");
  return [...Map.groupBy(barred, ({ status }) => statusLabel(status).toLowerCase())].map(
    ([status, places]) => ` They are still refused in ${galleriesOf(places)}: ${status}.`,
  );
}

async function reinstate(person) {
  const { subject_id: name, gallery } = person;
  const [, records] = await Promise.all([call("GET", personPath(person)), recordsOf(name)]);
  const others = records.filter((each) => each.gallery !== gallery && each.suspended);
  const reach = [
    ["one", `Only in ${gallery}`, `They stay suspended in ${galleriesOf(others)}.`],
    ["all", "In all of them"],
  ];
  const body = others.length
    ? [
        el("p", {}, `They are suspended in ${galleriesOf([person, ...others])}.`),
        radios("Reinstate", "reach", reach, "one"),
      ]
    : el("p", {}, `This ends their suspension in the gallery ${gallery}.`);
  let chosen;
  async function work(values) {
    chosen = values.get("reach") === "all" ? [person, ...others] : [person];
    for (const each of chosen) await call("PATCH", personPath(each), { suspended: false });
  }
  if (!(await ask({ title: `Reinstate ${name}?`, body, action: "Reinstate", work }))) return;
  const rest = stillRefused(await recordsOf(name));
  (rest.length ? warningToast : toast)(`${name} is reinstated in ${galleriesOf(chosen)}.`, rest);
}

/** Returns the button that suspends or reinstates. `changed()` must show the person's new state, in every gallery. */
export function suspendButton(person, changed, className = "") {
  const { subject_id: name, gallery, suspended } = person;
  const [label, change, icon] = suspended ? ["Reinstate", reinstate, "reinstate"] : ["Suspend", suspend, "suspend"];
  const work = () => acting(person, () => change(person), changed);
  return (
    may("edit") && button(label, work, { icon, className, about: name, "data-focus": `suspend ${gallery} ${name}` })
  );
}

/**
 * Says where the person is, and erases them if the user agrees. Returns the galleries that they were erased from.
 * If `gallery` is given, the user may choose to erase them only from that one.
 */
export async function erase(name, gallery) {
  const places = may("read") ? (await recordsOf(name)).map((record) => record.gallery) : [];
  const several = places.length > 1;
  const choosing = several && places.includes(gallery) && may("delete");
  const others = places.filter((each) => each !== gallery);
  const reach = [
    ["all", "From all of them"],
    ["one", `Only from ${gallery}`, `They will still match in ${listed(others)}.`],
  ];
  const body = [
    gallery && !places.includes(gallery) && note("warn", `Somebody else has just erased them from ${gallery}.`),
    places.length > 0 && el("p", {}, `${name} is in the ${several ? "galleries" : "gallery"} ${listed(places)}.`),
    places.length !== 1 && !choosing && el("p", {}, "They will be erased from every gallery."),
    choosing && radios("Erase", "reach", reach, "all"),
    el("p", {}, "Their photos, notes and name are destroyed. This cannot be undone."),
    session.isUnlimited
      ? el("small", {}, "Once they are erased from every gallery, no staff list enrols them again.")
      : note(
          "warn",
          "This key has limits. If they are also in a gallery that it cannot use, they will still match there.",
        ),
  ];
  let erased = [];
  async function work(values) {
    const onlyOne = values.get("reach") === "one";
    if (!onlyOne && session.isUnlimited) return (erased = (await call("DELETE", path`people/${name}`)).galleries);
    for (const each of (onlyOne ? [gallery] : places).filter((each) => !erased.includes(each))) {
      await destroy(personPath({ gallery: each, subject_id: name }));
      erased.push(each);
    }
  }
  const done = await ask({ title: `Erase ${name}?`, body, action: "Erase", danger: true, work });
  if (erased.length) toast(`${name} was erased from ${listed(erased)}.`);
  else if (done) toast(gallery ? `${name} was erased already.` : `No gallery had ${name}.`);
  return erased;
}

/** Asks before an erasure date is set, because a slip in it destroys the person. Returns whether the user agrees. */
export function confirmErasureDate({ subject_id: name, gallery }, day) {
  // The service's time zone is not known here, so this takes the zone in which a day begins first.
  const soon = new Date(`${day}T00:00+14:00`) <= new Date();
  const body = [
    soon && note("bad", "If that day has already begun where the service runs, they are erased at once."),
    el("p", {}, `Their photos, notes and name in the gallery ${gallery} are then destroyed. That cannot be undone.`),
  ];
  return ask({ title: `Erase ${name} on ${when(day)}?`, body, action: "Set the date", danger: true });
}
