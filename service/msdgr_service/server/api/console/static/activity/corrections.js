// What can be done about an attempt: add its face to a person, or mark its match as wrong.

import { call, find, path, personPath } from "../core/api.js";
import { storedName } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { may } from "../core/session.js";
import { turns } from "../core/turns.js";
import { clock, counted, tidy } from "../core/words.js";
import { nameField } from "../people/name-field.js";
import { portrait, snapshot } from "../photos/portraits.js";
import { button, note, option } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { box, el, fill } from "../ui/dom.js";
import { toast } from "../ui/toast.js";

/** For each check of an enrolment: how a key with the permission for it can skip the check. */
const WAIVERS = {
  low_quality: "Add it although its quality is low",
  duplicate: "Add it although it matches somebody else",
  subject_mismatch: "Add it although it does not look like their photos",
};

const captioned = (picture, caption) => el("li", {}, picture, el("small", {}, caption));

/** Returns the attempt's snapshot, beside which `show(name)` puts a person's photo. */
function comparison({ gallery, decision_id, at, snapshot: exists }) {
  const attempt = exists && captioned(snapshot(null, decision_id, true), `The attempt, ${clock(at)}`);
  const [node, nextTurn] = [el("ul", { className: "photos compared" }, attempt), turns()];
  async function lookUp(typed) {
    if (!typed || !may("read")) return null;
    return find(personPath({ gallery, subject_id: await storedName([gallery], typed) }));
  }
  async function show(name) {
    node.children[exists ? 1 : 0]?.remove();
    const person = await nextTurn()(lookUp(name)).catch(() => null); // The photo is only a help.
    if (person) node.append(captioned(portrait(person), person.subject_id));
  }
  return Object.assign(node, { show });
}

async function addFace(event) {
  const { gallery, decision_id, subject_id, claimed_subject_id, closest, marked_wrong } = event;
  const part = event.details.modality === "iris" ? "eye" : "face";
  const likely = marked_wrong ? "" : (subject_id ?? claimed_subject_id ?? closest ?? "");
  const person = nameField("Name or id", () => [gallery], { required: true, value: likely });
  const [pictures, waivers] = [comparison(event), box("stack tight")];
  // A stored name may have spaces that a typed one loses.
  const typed = () => (person.control.value === likely ? likely : tidy(person.control.value));
  pictures.show(likely);
  person.control.addEventListener("input", () => {
    fill(waivers);
    pictures.show(typed());
  });
  let done;
  async function work(values) {
    const fields = { gallery, subject_id: await storedName([gallery], typed()), allow: values.getAll("allow") };
    done = await call("POST", path`decisions/${decision_id}/enroll`, fields).catch((problem) => {
      const { code, message } = problem;
      if (code === "not_found") throw new Problem(`Nobody in ${gallery} has this name, or the snapshot has expired.`);
      if (["no_face", "no_iris"].includes(code)) throw new Problem("This snapshot is too poor to be measured.");
      if (!problem.waivable) throw problem;
      if (!may("force")) throw new Problem(`${message} Enrol a new photo of them, or ask an administrator.`);
      if (!waivers.querySelector(`[value=${code}]`))
        waivers.append(option("checkbox", WAIVERS[code], null, { name: "allow", value: code }));
      throw problem;
    });
  }
  const warning = note(
    "warn",
    "Whoever is in this snapshot can then pass as this person.",
    part === "eye" && " A person's two eyes differ, so the service cannot check that this one is theirs.",
    !event.subject_id && !may("delete") && " This key cannot undo that.",
  );
  const body = [pictures, person, warning, waivers];
  if (!(await ask({ title: `Add this ${part} to a person?`, body, action: `Add the ${part}`, work }))) return false;
  toast(done.added ? `The ${part} was added to ${done.subject_id}.` : `${done.subject_id} has this ${part} already.`);
  return true;
}

async function markWrong(event) {
  const { decision_id, subject_id: name } = event;
  const pictures = comparison(event);
  pictures.show(name);
  const body = [
    pictures,
    el("p", {}, `Whatever was learnt or added to ${name} from this attempt is removed. This cannot be undone.`),
    el("small", {}, "The same face can still match their other photos. To stop that at once, suspend them."),
  ];
  let removed;
  const work = async () =>
    (removed = (await call("POST", path`decisions/${decision_id}/mark-wrong`)).templates_removed);
  if (!(await ask({ title: `Was this not ${name}?`, body, action: "Mark as wrong", danger: true, work }))) return false;
  const result = removed ? `${counted(removed, "view was", "views were")} removed` : "Nothing was learnt from it";
  toast(`The match is marked as wrong. ${result}.`);
  return true;
}

/** Returns the buttons that the key may use on an attempt. `changed()` must show the new state. */
export function corrections(event, changed) {
  const { decision_id, at, action, outcome, reason, subject_id, marked_wrong } = event;
  if (!["identify", "verify"].includes(action) || !["match", "no_match"].includes(outcome)) return [];
  const offer = (label, work) =>
    button(label, async () => (await work(event)) && changed(), {
      about: `(attempt at ${clock(at)})`,
      className: "quiet",
      "data-focus": `${label} ${decision_id}`,
    });
  return [
    event.snapshot && reason !== "not_live" && may("enroll") && offer("Add to a person", addFace),
    subject_id && !marked_wrong && may("edit") && offer("Wrong match", markWrong),
  ];
}
