// The fields for a person's groups, dates and notes. Enrolment and the person's page share them.

import { changesOf, differ } from "../core/saving.js";
import { may, session } from "../core/session.js";
import { box } from "../ui/dom.js";
import { dayField, namesField, notesField } from "../ui/fields.js";
import { lastValid } from "./status.js";

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const NOBODY = { groups: [], valid_from: null, valid_until: null, erase_on: null, metadata: {} };
// An earlier year is a slip, such as 0028 for 2028. The service has the same limit.
const FIRST_YEAR_OF_ERASURE = 2000;

/** Returns a person's fields as a change sends them. */
export const valuesOf = (person) => ({ ...person, valid_until: lastValid(person) });

/** Returns the changes that were made to `before`, carried over to `now`. Other people's groups and notes are kept. */
export function carriedOver({ groups, metadata, ...days }, before, now) {
  const isWanted = (name) =>
    (groups && groups.includes(name) !== before.groups.includes(name) ? groups : now.groups).includes(name);
  const [mine, old, theirs] = [metadata ?? before.metadata, before.metadata, now.metadata].map(
    (each) => new Map(Object.entries(each)),
  );
  const noteOf = (kind) => [kind, (differ(mine.get(kind), old.get(kind)) ? mine : theirs).get(kind)];
  const notes = [...theirs.keys(), ...mine.keys()].map(noteOf).filter(([, value]) => value !== undefined);
  return {
    ...days,
    groups: [...new Set([...now.groups, ...(groups ?? [])])].filter(isWanted),
    metadata: Object.fromEntries(notes),
  };
}

/** `changes()` returns only what differs from `person`. The fields start with the changes in `draft`. */
export function detailsEditor(knownGroups, person = NOBODY, draft = {}) {
  const own = session.key.groups;
  const before = valuesOf(person);
  const first = { ...before, ...draft };
  const fields = {
    // A key that has groups may grant only those.
    groups: namesField("Groups", "groups", own.length ? own : knownGroups, first.groups, {
      hint: "A door that has groups lets in only their members.",
      adding: own.length ? undefined : "New group",
    }),
    valid_from: dayField("First valid day", "valid_from", first.valid_from, { timed: true }),
    valid_until: dayField("Last valid day", "valid_until", first.valid_until, {
      timed: true,
      hint: `A time is in your zone, ${ZONE}. Without one, the whole day counts, in the service's zone.`,
    }),
    ...(may("delete") && {
      erase_on: dayField("Erasure date", "erase_on", first.erase_on, {
        firstYear: FIRST_YEAR_OF_ERASURE,
        hint: "They are erased when this day starts.",
      }),
    }),
    metadata: notesField(first.metadata),
  };
  const changes = () =>
    changesOf(Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.read()])), before);
  function isChanged() {
    try {
      return Object.keys(changes()).length > 0;
    } catch {
      return true; // Something is half entered.
    }
  }
  return Object.assign(box("stack", Object.values(fields)), { changes, isChanged });
}
