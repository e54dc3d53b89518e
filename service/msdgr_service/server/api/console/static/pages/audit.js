// The audit trail, with its filters.

import { eventOf } from "../activity/attempts.js";
import { corrections } from "../activity/corrections.js";
import { ACTION_LABELS, sentenceOf } from "../activity/sentences.js";
import { remember } from "../core/address.js";
import { call, find, path } from "../core/api.js";
import { galleryNames, namesFound, storedName } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { may, session } from "../core/session.js";
import { REASON_LABELS, clock, reasonOf, tidy } from "../core/words.js";
import { keyLabel } from "../keys/roles.js";
import { nameField } from "../people/name-field.js";
import { snapshot } from "../photos/portraits.js";
import { actions, button, empty, field, heading, input, option, questionForm, submit } from "../ui/controls.js";
import { badge, box, el, facts, faint, fill } from "../ui/dom.js";
import { filterField } from "../ui/fields.js";
import { pagedList } from "../ui/list.js";

const PAGE_SIZE = 50;
const OTHER_NAMES = 10;
const FILTERS = [
  "since",
  "until",
  "key_id",
  "camera",
  "action",
  "reason",
  "gallery",
  "subject_id",
  "unconfirmed",
  "decision_id",
];

/** `name` is the one that the entry was found under, if any. */
function row(entry, keyNames, name) {
  const { time, gallery, subject, runner_up, details, key_name, key_id, entry_id, reason } = entry;
  const [decided, event] = [Boolean(reason), eventOf(entry)];
  const score = subject?.score ?? details.score ?? details.best_score;
  const known = facts([
    ["Key", `${key_name} (${key_id})`],
    ["Gallery", gallery],
    ["Score", score?.toFixed?.(1)],
    ["Score needed", details.threshold?.toFixed(1)],
    [
      "Next best",
      decided &&
        event.subject_id &&
        runner_up &&
        `${runner_up.subject_id ?? "an erased person"}, ${runner_up.score.toFixed(1)}`,
    ],
    ["Photo quality", details.quality !== undefined && `${Math.round(100 * details.quality)}%`],
    ["Live", typeof details.live === "boolean" && (details.live ? "Yes" : "No")],
    ["Liveness score", details.liveness_score?.toFixed(3)],
    ["Liveness needed", details.liveness_threshold?.toFixed(3)],
    ["About the decision", details.about ?? details.decision_id],
    ["Model", details.pack_id],
    [decided ? "Decision id" : "Entry id", entry_id],
  ]);
  const changed = async () => node.replaceWith(row(await call("GET", path`decisions/${entry_id}`), keyNames, name));
  const node = el(
    "li",
    { className: "entry" },
    el("time", { dateTime: time }, clock(time)),
    box(
      "told",
      entry.snapshot && snapshot(null, entry_id, true),
      el("div", {}, el("p", {}, sentenceOf(entry, keyNames, name)), box("corrections", corrections(event, changed))),
    ),
    box("row", decided && badge(reasonOf(event.reason))),
    el("details", {}, el("summary", {}, "Details"), known),
  );
  return node;
}

/** Returns the keys' names by id. A key that may not list them learns them from the newest entries. */
async function keyNamesOf() {
  const listing = may("admin") && session.isUnlimited && call("GET", "keys");
  const [listed, { entries }] = await Promise.all([listing, call("GET", "audit", { limit: 200 })]);
  const seen = entries.map(({ key_id, key_name }) => [key_id, key_name]);
  return new Map([...seen, ...(listed ? listed.keys : []).map(({ key_id, name }) => [key_id, name])]);
}

/**
 * Returns the name that the user means by some text, and the other names that contain it.
 * A name that has entries is taken as it is, because its person may have been erased.
 */
async function nameMeant(typed, galleries) {
  const [found, { entries }] = await Promise.all([
    namesFound(galleries, tidy(typed)),
    call("GET", "audit", { subject_id: typed, limit: 1 }),
  ]);
  let name = typed;
  if (!entries.length) name = found.length === 1 ? found[0] : await storedName(galleries, tidy(typed));
  return { name, others: found.filter((each) => each !== name) };
}

export async function auditPage(params) {
  const [keyNames, { cameras }, galleries] = await Promise.all([keyNamesOf(), call("GET", "cameras"), galleryNames()]);
  for (const { key_id, key_name } of cameras) keyNames.set(key_id, key_name);
  const keys = [...keyNames].map(([key_id, name]) => ({ key_id, name }));
  let filter = Object.fromEntries(FILTERS.map((name) => [name, params[name]]));

  const searched = () => (filters.elements.gallery.value ? [filters.elements.gallery.value] : galleries);
  const [person, otherNames] = [nameField("Person", searched, { value: params.subject_id }), box("row")];

  function showName(name) {
    person.control.value = name;
    filters.requestSubmit();
  }
  /** Completes the name in a filter. The page shows that, unless the user has asked for something else since. */
  async function completeName(wanted) {
    const typed = wanted.subject_id;
    const { name, others } = await nameMeant(typed, searched());
    wanted.subject_id = name;
    if (wanted !== filter) return;
    if (person.control.value === typed) person.control.value = name;
    remember(filter, true);
    const choices = others.slice(0, OTHER_NAMES).map((each) => button(each, () => showName(each)));
    fill(otherNames, choices.length > 0 && [faint("Did you mean:"), choices]);
  }

  async function fetchPage(cursor) {
    const wanted = filter;
    if (wanted.subject_id && !cursor) await completeName(wanted);
    const { decision_id, since, until, subject_id, unconfirmed, ...others } = wanted;
    if (decision_id) {
      const entry = /^[0-9a-f-]{36}$/.test(decision_id) && (await find(path`decisions/${decision_id}`));
      return { rows: entry ? [row(entry, keyNames)] : [] };
    }
    // "To" includes the whole of its minute.
    const [from, to] = [since && new Date(since).toJSON(), until && new Date(Date.parse(until) + 59_999).toJSON()];
    const fields = { ...others, [unconfirmed ? "closest" : "subject_id"]: subject_id, since: from, until: to };
    const page = await call("GET", "audit", { ...fields, cursor, limit: PAGE_SIZE });
    return { rows: page.entries.map((entry) => row(entry, keyNames, subject_id)), cursor: page.next_cursor };
  }
  const whenEmpty = () =>
    empty(
      "audit",
      "No entry fits these filters.",
      filter.subject_id && " Somebody who was erased is found only by their exact name.",
    );
  const list = pagedList("Audit trail", fetchPage, whenEmpty);

  function apply(values) {
    if (values.get("unconfirmed") && !values.get("subject_id").trim())
      throw new Problem("Fill this in, to see somebody's unconfirmed refusals.", { field: "subject_id" });
    // A stored name may start or end with a space, so `nameMeant` first tries it as it is.
    const cleaned = (name, value) => (name === "subject_id" && value.trim() ? value : value.trim());
    filter = Object.fromEntries([...values].map(([name, value]) => [name, cleaned(name, value)]));
    remember(filter);
    fill(otherNames);
    return list.load();
  }
  function clear() {
    for (const control of filters.querySelectorAll("input:not([type=checkbox]), select")) control.value = "";
    filters.elements.unconfirmed.checked = false;
    filters.requestSubmit();
  }
  const twice = (each) => [each, each];
  const text = (label, name, type) =>
    field(label, input(name, { type, value: params[name], max: type && "9999-12-30T23:59" }));
  const filters = questionForm(
    "card",
    apply,
    box(
      "filters",
      text("From", "since", "datetime-local"),
      text("To", "until", "datetime-local"),
      filterField(
        "Key",
        "key_id",
        "All keys",
        keys.map((key) => [key.key_id, keyLabel(key, keys)]),
        params.key_id,
      ),
      filterField(
        "Camera",
        "camera",
        "All cameras",
        [...new Set(cameras.map(({ camera }) => camera))].map(twice),
        params.camera,
      ),
      filterField("Action", "action", "All actions", ACTION_LABELS, params.action),
      filterField("Reason", "reason", "All reasons", Object.entries(REASON_LABELS), params.reason),
      filterField("Gallery", "gallery", "All galleries", galleries.map(twice), params.gallery),
      person,
      option("checkbox", "Their unconfirmed refusals", null, {
        name: "unconfirmed",
        checked: Boolean(params.unconfirmed),
      }),
      text("Decision id", "decision_id"),
      actions(button("Clear filters", clear, { className: "quiet" }), submit("Show entries")),
    ),
    otherNames,
  );
  filters.role = "search";
  filters.onchange = ({ target }) => target.matches("select, [type=checkbox]") && filters.requestSubmit();
  await list.load();
  return [heading("Audit", "Every decision and every change, newest first."), filters, list];
}
