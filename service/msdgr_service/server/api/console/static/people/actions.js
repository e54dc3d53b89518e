// What can be done to a person. The list of people, a person's page and the privacy page share these.

import { call, path, personPath } from "../core/api.js";
import { recordsOf } from "../core/lookups.js";
import { may, session } from "../core/session.js";
import { listed, when } from "../core/words.js";
import { button, note, radios } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { toast } from "../ui/toast.js";

/** Returns the button that suspends or reinstates. `changed()` must show the person's new state. */
export function suspendButton(person, changed, className = "") {
  const { subject_id: name, gallery, suspended } = person;
  const set = (value) => call("PATCH", personPath(person), { suspended: value });
  async function suspend() {
    await set(true);
    const others = (await recordsOf(name)).filter((each) => each.gallery !== gallery && each.status === "active");
    const rest = others.length > 0 && ` They still match in ${listed(others.map((each) => each.gallery))}.`;
    toast(`${name} is suspended in the gallery ${gallery}.`, rest);
    await changed();
  }
  async function reinstate() {
    const body = el("p", {}, `This ends their suspension in the gallery ${gallery}.`);
    if (!(await ask({ title: `Reinstate ${name}?`, body, action: "Reinstate", work: () => set(false) }))) return;
    toast(`${name} is reinstated.`);
    await changed();
  }
  const [label, work, icon] = suspended ? ["Reinstate", reinstate, "reinstate"] : ["Suspend", suspend, "suspend"];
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
  const others = places.filter((each) => each !== gallery);
  const reach = [
    ["all", "From all of them"],
    ["one", `Only from ${gallery}`, `They will still match in ${listed(others)}.`],
  ];
  const body = [
    places.length > 0 && el("p", {}, `${name} is in the ${several ? "galleries" : "gallery"} ${listed(places)}.`),
    (!places.length || (several && !(gallery && may("delete")))) &&
      el("p", {}, "They will be erased from every gallery."),
    several && gallery && may("delete") && radios("Erase", "reach", reach, "all"),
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
      await call("DELETE", personPath({ gallery: each, subject_id: name }));
      erased.push(each);
    }
  }
  const done = await ask({ title: `Erase ${name}?`, body, action: "Erase", danger: true, work });
  if (erased.length) toast(`${name} was erased from ${listed(erased)}.`);
  else if (done) toast(`No gallery had ${name}.`);
  return erased;
}

/** Asks before an erasure date is set, because a slip in it destroys the person. Returns whether `work` was done. */
export function confirmErasureDate({ subject_id: name, gallery }, day, work) {
  // The service's time zone is not known here, so this takes the zone in which a day begins first.
  const soon = new Date(`${day}T00:00+14:00`) <= new Date();
  const body = [
    soon && note("bad", "If that day has already begun where the service runs, they are erased at once."),
    el("p", {}, `Their photos, notes and name in the gallery ${gallery} are then destroyed. That cannot be undone.`),
  ];
  return ask({ title: `Erase ${name} on ${when(day)}?`, body, action: "Set the date", danger: true, work });
}

/** Saves everything that is stored about a person as a file. */
export async function downloadReport(name) {
  const report = await call("GET", path`people/${name}`);
  const href = URL.createObjectURL(new Blob([JSON.stringify(report, null, 2)], { type: "application/json" }));
  el("a", { href, download: `report-${name}.json` }).click();
  URL.revokeObjectURL(href);
  toast(`The report on ${name} is in your downloads.`);
}
