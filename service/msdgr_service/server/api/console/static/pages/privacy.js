// Answers a person's request to see or erase their data. It also works for somebody who is no longer enrolled.

import { link, remember } from "../core/address.js";
import { call, path } from "../core/api.js";
import { galleryNames, namesFound, recordsOf } from "../core/lookups.js";
import { may } from "../core/session.js";
import { tidy } from "../core/words.js";
import { downloadReport, erase } from "../people/actions.js";
import { statusBadges } from "../people/status.js";
import { button, card, field, form, heading, input, note, submit } from "../ui/controls.js";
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

export async function privacyPage(params) {
  const result = box("stack");

  async function lookUp(name) {
    const [records, { blocked }, similar] = await Promise.all([
      may("read") && recordsOf(name),
      call("GET", path`blocks/${name}`),
      similarNames(name),
    ]);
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
    const buttons = [
      button("Download report", () => downloadReport(name), { icon: "download" }),
      blocked && may("admin") && button("Lift the block", unblock),
      button("Erase everywhere", () => erase(name).then(() => lookUp(name)), { icon: "erase", className: "danger" }),
    ];
    const places =
      records &&
      (records.length
        ? el("ul", { className: "rows", ariaLabel: "Galleries" }, records.map(place))
        : faint("No gallery has this exact name. The audit trail may still have entries about it."));
    fill(
      result,
      card(
        name,
        places,
        blocked && note("warn", "This person was erased, so no staff list enrols them again."),
        box("row", buttons),
      ),
      similar,
    );
  }

  function search(values) {
    const name = tidy(values.get("subject_id"));
    fill(result);
    remember({ name });
    return lookUp(name);
  }
  if (params.name) await lookUp(params.name);
  const name = field(
    "Name or id",
    input("subject_id", { required: true, value: params.name }),
    "The report has the person's records in every gallery, and their entries in the audit trail.",
    submit("Look up"),
  );
  return [
    heading("Privacy", "Answer a person who asks what is stored about them, or who asks to be erased."),
    form("card", search, name),
    result,
  ];
}
