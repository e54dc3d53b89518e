// A person's status at a glance.

import { when } from "../core/words.js";
import { badge } from "../ui/dom.js";

const STATUSES = {
  active: { label: "Active", tone: "good" },
  suspended: { label: "Suspended", tone: "bad" },
  expired: { label: "Expired", tone: "warn" },
  not_yet_valid: { label: "Not valid yet", tone: "warn" },
  erasure_due: { label: "Due for erasure", tone: "bad" },
};
export const STATUS_LABELS = Object.entries(STATUSES).map(([status, { label }]) => [status, label]);

export const statusLabel = (status) => STATUSES[status]?.label ?? status;

export const lastValid = (person) => person.valid_until_time ?? person.valid_until;

/** Returns a badge for the status, and one for each other thing that stops the person, now or later. */
export function statusBadges(person) {
  const { status, suspended, locked_until, templates, valid_from, erase_on } = person;
  // A day is read as its start in UTC, which is near enough for a badge that only names it.
  const startsLater = status === "not_yet_valid" || (status !== "active" && new Date(valid_from) > new Date());
  return [
    STATUSES[status] ?? { label: status, tone: "warn" },
    suspended && status !== "suspended" && STATUSES.suspended,
    locked_until && { label: "Locked out", tone: "bad" },
    !templates.length && { label: "No photo", tone: "warn" },
    startsLater && { label: `From ${when(valid_from)}` },
    erase_on && status !== "erasure_due" && { label: `To be erased on ${when(erase_on)}`, tone: "warn" },
    ["active", "erasure_due"].includes(status) && person.valid_until && { label: `Until ${when(lastValid(person))}` },
  ]
    .filter(Boolean)
    .map(badge);
}
