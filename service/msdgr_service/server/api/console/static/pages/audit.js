// The audit trail, with its filters.

import { eventOf } from "../activity/attempts.js";
import { ACTION_LABELS, sentenceOf } from "../activity/sentences.js";
import { remember } from "../core/address.js";
import { call, find, path } from "../core/api.js";
import { galleryNames, storedName } from "../core/lookups.js";
import { may, session } from "../core/session.js";
import { REASON_LABELS, clock, reasonOf, tidy } from "../core/words.js";
import { attempt } from "../ui/attempt.js";
import { actions, button, empty, field, form, heading, input, submit } from "../ui/controls.js";
import { badge, box, el, facts } from "../ui/dom.js";
import { filterField } from "../ui/fields.js";
import { pagedList } from "../ui/list.js";

const PAGE_SIZE = 50;
const FILTERS = ["since", "until", "key_id", "camera", "action", "reason", "gallery", "subject_id", "decision_id"];

function row(entry, keyNames) {
  const { time, gallery, subject, runner_up, details, key_name, key_id, entry_id, reason } = entry;
  const decided = Boolean(reason);
  const score = subject?.score ?? details.score ?? details.best_score;
  const known = facts([
    ["Key", `${key_name} (${key_id})`],
    ["Gallery", gallery],
    ["Score", score?.toFixed?.(1)],
    ["Score needed", details.threshold?.toFixed(1)],
    [
      "Next best",
      decided &&
        eventOf(entry).subject_id &&
        runner_up &&
        `${runner_up.subject_id ?? "an erased person"}, ${runner_up.score.toFixed(1)}`,
    ],
    ["Photo quality", details.quality !== undefined && `${Math.round(100 * details.quality)}%`],
    ["Live", typeof details.live === "boolean" && (details.live ? "Yes" : "No")],
    ["About the decision", details.about],
    ["Model", details.pack_id],
    [decided ? "Decision id" : "Entry id", entry_id],
  ]);
  return el(
    "li",
    { className: "entry" },
    el("time", { dateTime: time }, clock(time)),
    el("p", {}, sentenceOf(entry, keyNames)),
    box("row", decided && badge(reasonOf(eventOf(entry).reason))),
    el("details", {}, el("summary", {}, "Details"), known),
  );
}

/** Returns the keys' names by id. A key that may not list them learns them from the newest entries. */
async function keyNamesOf() {
  const listing = may("admin") && session.isUnlimited && call("GET", "keys");
  const [listed, { entries }] = await Promise.all([listing, call("GET", "audit", { limit: 200 })]);
  const seen = entries.map(({ key_id, key_name }) => [key_id, key_name]);
  return new Map([...seen, ...(listed ? listed.keys : []).map(({ key_id, name }) => [key_id, name])]);
}

export async function auditPage(params) {
  const [keyNames, { cameras }, galleries] = await Promise.all([keyNamesOf(), call("GET", "cameras"), galleryNames()]);
  for (const { key_id, key_name } of cameras) keyNames.set(key_id, key_name);
  let filter = Object.fromEntries(FILTERS.map((name) => [name, params[name]]));

  async function fetchPage(cursor) {
    const { decision_id, since, until, ...others } = filter;
    if (decision_id) {
      const entry = /^[0-9a-f-]{36}$/.test(decision_id) && (await find(path`decisions/${decision_id}`));
      return { rows: entry ? [row(entry, keyNames)] : [] };
    }
    // "To" includes the whole of its minute.
    const [from, to] = [since && new Date(since).toJSON(), until && new Date(Date.parse(until) + 59_999).toJSON()];
    const page = await call("GET", "audit", { ...others, since: from, until: to, cursor, limit: PAGE_SIZE });
    return { rows: page.entries.map((entry) => row(entry, keyNames)), cursor: page.next_cursor };
  }
  const list = pagedList("Audit trail", fetchPage, () => empty("audit", "No entry fits these filters."));

  async function apply(values) {
    const wanted = Object.fromEntries([...values].map(([name, value]) => [name, value.trim()]));
    wanted.subject_id &&= await storedName(wanted.gallery ? [wanted.gallery] : galleries, tidy(wanted.subject_id));
    if (!filters.isConnected) return;
    filter = wanted;
    remember(filter);
    return list.load();
  }
  function clear() {
    for (const control of filters.querySelectorAll("input, select")) control.value = "";
    return apply([]);
  }
  const twice = (each) => [each, each];
  const text = (label, name, type) => field(label, input(name, { type, value: params[name] }));
  const filters = form(
    "card",
    apply,
    box(
      "filters",
      text("From", "since", "datetime-local"),
      text("To", "until", "datetime-local"),
      filterField("Key", "key_id", "All keys", [...keyNames], params.key_id),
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
      text("Person", "subject_id"),
      text("Decision id", "decision_id"),
      actions(button("Clear filters", clear, { className: "quiet" }), submit("Show entries")),
    ),
  );
  filters.role = "search";
  filters.onchange = ({ target }) => target.matches("select") && attempt(target, () => apply(new FormData(filters)));
  await list.load();
  return [heading("Audit", "Every decision and every change, newest first."), filters, list];
}
