// Answers a person's request to see or erase their data. It also works for somebody who is no longer enrolled.

import { link, remember } from "../core/address.js";
import { call, path } from "../core/api.js";
import { galleryNames, namesFound, recordsOf, storedName } from "../core/lookups.js";
import { may } from "../core/session.js";
import { turns } from "../core/turns.js";
import { tidy } from "../core/words.js";
import { erase } from "../people/actions.js";
import { downloadReport } from "../people/report.js";
import { statusBadges } from "../people/status.js";
import { button, card, field, heading, input, note, questionForm, submit } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { box, el, faint, fill } from "../ui/dom.js";
import { toast } from "../ui/toast.js";

const SIMILAR_NAMES = 10;

/** Returns links to the other names that a search finds. A report or an erasure covers only the exact name. */
async function similarNames(name) {
  const others = (await namesFound(await galleryNames(), name)).filter((each) => each !== name);
  const item = (each) => el("li", {}, box("words", el("a", { href: link("privacy", { name: each }) }, each)));
  return (
    others.length > 0 &&
    card(
      "Similar names",
      faint("The buttons above do not cover these. Check whether one of them is the same person."),
      el("ul", { className: "rows", ariaLabel: "Similar names" }, others.slice(0, SIMILAR_NAMES).map(item)),
    )
  );
}

/** A block proves no erasure: it is also set for a name that nobody had, and its person may be enrolled again. */
function blockNote(records, justErased) {
  if (records?.length) return note("warn", "No staff list updates this name, but it is enrolled and can still match.");
  if (justErased) return note("good", "This person was erased, and no staff list enrols them again.");
  return note(
    "warn",
    "No staff list enrols this exact name. Somebody who is stored under another spelling still matches.",
  );
}

export async function privacyPage(params) {
  const [result, nextTurn] = [box("stack"), turns()];

  async function lookUp(name, justErased = false, fresh = nextTurn()) {
    const [records, { blocked }, similar] = await fresh(
      Promise.all([may("read") ? recordsOf(name) : null, call("GET", path`blocks/${name}`), similarNames(name)]),
    );
    const place = (record) =>
      el(
        "li",
        {},
        box("words", el("a", { href: link("person", { gallery: record.gallery, name }) }, `Gallery ${record.gallery}`)),
        box("row", statusBadges(record)),
      );
    async function unblock() {
      const body = el("p", {}, "Do this only if the person has agreed to be enrolled again.");
      const work = () => call("DELETE", path`blocks/${name}`);
      if (!(await ask({ title: `Let staff lists enrol ${name} again?`, body, action: "Lift the block", work }))) return;
      toast(`${name} is no longer blocked.`);
      await lookUp(name);
    }
    const eraseEverywhere = async () => lookUp(name, (await erase(name)).length > 0);
    const buttons = [
      button("Download report", () => downloadReport(name), { icon: "download" }),
      button("Download as JSON", () => downloadReport(name, true)),
      blocked && may("admin") && button("Lift the block", unblock),
      button("Erase everywhere", eraseEverywhere, { icon: "erase", className: "danger" }),
    ];
    const places = !records
      ? faint("This key cannot search for people. Type the name exactly as it is stored, with its capital letters.")
      : records.length
        ? el("ul", { className: "rows", ariaLabel: "Galleries" }, records.map(place))
        : faint("No gallery has this exact name. The audit trail may still have entries about it.");
    fill(result, card(name, places, blocked && blockNote(records, justErased), box("row", buttons)), similar);
  }

  /** Looks up the person whose stored name differs from the typed one at most in case and spaces. */
  async function search(typed, replace) {
    const fresh = nextTurn();
    fill(result);
    const name = await fresh(storedName(await galleryNames(), typed));
    remember({ name }, replace);
    await lookUp(name, false, fresh);
  }
  if (params.name) await search(params.name, true);
  const name = field(
    "Name or id",
    input("subject_id", { required: true, maxLength: 256, value: params.name }),
    "The report has the person's records and photos in every gallery, their snapshots, and their entries in the audit trail.",
    submit("Look up"),
  );
  return [
    heading("Privacy", "Answer a person who asks what is stored about them, or who asks to be erased."),
    questionForm("card", (values) => search(tidy(values.get("subject_id"))), name),
    result,
  ];
}
