// The fields for a person's groups, dates and notes. Enrolment and the person's page share them.

import { may, session } from "../core/session.js";
import { box } from "../ui/dom.js";
import { dayField, namesField, notesField } from "../ui/fields.js";
import { lastValid } from "./status.js";

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const NOBODY = { groups: [], valid_from: null, valid_until: null, erase_on: null, metadata: {} };

/** `changes()` returns only what the user has changed, so saving never undoes somebody else's change to another field. */
export function detailsEditor(knownGroups, person = NOBODY) {
  const own = session.key.groups;
  const before = { ...person, valid_until: lastValid(person) };
  const fields = {
    // A key that has groups may grant only those.
    groups: namesField("Groups", "groups", own.length ? own : knownGroups, person.groups, {
      hint: "A door that has groups lets in only their members.",
      adding: own.length ? undefined : "New group",
    }),
    valid_from: dayField("First valid day", "valid_from", before.valid_from, { timed: true }),
    valid_until: dayField("Last valid day", "valid_until", before.valid_until, {
      timed: true,
      hint: `A time is in your zone, ${ZONE}. Without one, the whole day counts, in the service's zone.`,
    }),
    ...(may("delete") && {
      erase_on: dayField("Erasure date", "erase_on", before.erase_on, {
        hint: "They are erased when this day starts.",
      }),
    }),
    metadata: notesField(person.metadata),
  };
  const comparable = (value) => JSON.stringify(Array.isArray(value) ? value.toSorted() : value);
  function changes() {
    const values = Object.entries(fields).map(([name, field]) => [name, field.read()]);
    return Object.fromEntries(values.filter(([name, value]) => comparable(value) !== comparable(before[name])));
  }
  return Object.assign(box("stack", Object.values(fields)), { changes });
}
