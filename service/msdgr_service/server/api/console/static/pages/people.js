// The list of people, with its search.

import { link, remember } from "../core/address.js";
import { call, path } from "../core/api.js";
import { galleries, groupNames, recordsOf } from "../core/lookups.js";
import { may, mayErase } from "../core/session.js";
import { counted, textOf } from "../core/words.js";
import { erase, suspendButton } from "../people/actions.js";
import { STATUS_LABELS, statusBadges } from "../people/status.js";
import { portrait } from "../photos/portraits.js";
import { button, empty, field, form, heading, input } from "../ui/controls.js";
import { box, el } from "../ui/dom.js";
import { filterField } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { pagedList } from "../ui/list.js";

const PAGE_SIZE = 50;
const TYPING_MILLISECONDS = 250;

/** Shows a person's rows as they are stored now. The list is not loaded again, so no other row moves under the pointer. */
async function refreshRows(list, name, withGallery) {
  const records = await recordsOf(name);
  for (const node of [...list.children].filter(({ person }) => person.subject_id === name)) {
    const record = records.find(({ gallery }) => gallery === node.person.gallery);
    if (record) node.replaceWith(row(record, withGallery));
    else {
      if (node.contains(document.activeElement))
        node.nextElementSibling?.querySelector("a").focus({ preventScroll: true });
      node.remove();
    }
  }
}

function row(person, withGallery) {
  const { subject_id: name, gallery } = person;
  const changed = () => node.parentElement && refreshRows(node.parentElement, name, withGallery);
  const remove = () => erase(name, gallery).then(changed);
  const erasing = {
    icon: "erase",
    about: name,
    className: "quiet compact danger",
    "data-focus": `erase ${gallery} ${name}`,
  };
  const facts = [withGallery && gallery, person.groups.join(", "), ...Object.values(person.metadata).map(textOf)];
  const node = el(
    "li",
    { person, className: "person" },
    portrait(person),
    box(
      "words",
      el("a", { href: link("person", { gallery, name }) }, name),
      el("small", {}, facts.filter(Boolean).join(" · ")),
    ),
    box("row status", statusBadges(person)),
    box("buttons", suspendButton(person, changed, "quiet compact"), mayErase() && button("Erase", remove, erasing)),
  );
  return node;
}

export async function peoplePage(params) {
  const known = await galleries();
  const names = known.map(({ gallery }) => gallery);
  let filter = params;

  /** Reads one gallery after another. The cursor says which one is next, and where in it. */
  async function fetchPage({ at, cursor } = { at: 0 }) {
    const { gallery, q, status, group } = filter;
    const [wanted, people] = [gallery ? [gallery] : names, []];
    while (at < wanted.length && people.length < PAGE_SIZE) {
      const fields = { q, has_status: status, group, cursor, limit: PAGE_SIZE - people.length };
      const page = await call("GET", path`galleries/${wanted[at]}/subjects`, fields);
      people.push(...page.subjects);
      cursor = page.next_cursor;
      if (!cursor) at++;
    }
    return {
      rows: people.map((person) => row(person, names.length > 1)),
      cursor: at < wanted.length && { at, cursor },
    };
  }
  const whenEmpty = () =>
    empty("people", Object.values(filter).some(Boolean) ? "Nobody fits this search." : "Nobody is enrolled yet.");
  const list = pagedList("People", fetchPage, whenEmpty);

  let timer;
  function search(typing) {
    clearTimeout(timer);
    if (!filters.isConnected) return;
    const wanted = Object.fromEntries([...new FormData(filters)].map(([name, value]) => [name, value.trim()]));
    if (link("", wanted) === link("", filter) && typing !== undefined) return;
    // Each search is one step for Back, however many letters it has.
    remember(wanted, typing && Boolean(filter.q));
    filter = wanted;
    list.load();
  }
  const words = input("q", {
    type: "search",
    value: params.q,
    placeholder: "Part of a name, a group or a note",
    maxLength: 256,
  });
  const twice = (each) => [each, each];
  const groups = await groupNames(names);
  const filters = form(
    "filters searching",
    () => search(),
    field("Search", words),
    (names.length > 1 || params.gallery) &&
      filterField("Gallery", "gallery", "All galleries", names.map(twice), params.gallery),
    (groups.length > 0 || params.group) && filterField("Group", "group", "All groups", groups.map(twice), params.group),
    filterField("Status", "status", "Any status", STATUS_LABELS, params.status),
  );
  filters.role = "search";
  filters.oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => search(target === words), target === words ? TYPING_MILLISECONDS : 0);
  };
  await list.load();
  const attention = el("a", { href: link("attention"), className: "button" }, icon("warn"), "Needs attention");
  const enrol =
    may("enroll") && el("a", { href: link("enrol"), className: "button main" }, icon("add"), "Enrol a person");
  return [
    heading(
      "People",
      `Everybody who is enrolled, in ${counted(known.length, "gallery", "galleries")}.`,
      attention,
      enrol,
    ),
    filters,
    list,
  ];
}
