// Words for what an audit entry has changed: in a person, in a gallery, or in a new key.

import { SCOPES, counted, listed, when } from "../core/words.js";
import { roleOf } from "../keys/roles.js";
import { LIVENESS } from "../ui/gallery-settings.js";

const named = (names, one, many = `${one}s`) => `the ${names.length === 1 ? one : many} ${listed(names)}`;

/** An entry of an earlier release has only the new groups. */
function groupChanges({ groups, groups_before: before, created }) {
  if (!groups) return [];
  if (!before && !created) return [groups.length ? `set their groups to ${listed(groups)}` : "left them in no group"];
  const joined = groups.filter((name) => !before?.includes(name));
  const left = (before ?? []).filter((name) => !groups.includes(name));
  return [
    joined.length > 0 && `added them to ${named(joined, "group")}`,
    left.length > 0 && `removed them from ${named(left, "group")}`,
  ];
}

/** Returns what was done to a person, as phrases such as "suspended them". */
export function personChanges(details) {
  const day = (name, label) =>
    name in details && (details[name] ? `set the ${label} to ${when(details[name])}` : `cleared the ${label}`);
  return [
    details.replaced > 0 && `removed ${counted(details.replaced, "earlier photo")}`,
    "suspended" in details && (details.suspended ? "suspended them" : "reinstated them"),
    details.unlock && "unlocked them",
    day("valid_from", "first valid day"),
    day("valid_until", "last valid day"),
    day("erase_on", "erasure date"),
    ...groupChanges(details),
    details.metadata && (details.created ? "added notes" : "changed their notes"),
  ].filter(Boolean);
}

/** Returns the settings that were given to a gallery, as phrases. */
export function galleryChanges(details) {
  const rate = (label) => (value) =>
    value ? `set the ${label} to 1 in ${Math.round(1 / value).toLocaleString()}` : `reset the ${label}`;
  const settings = {
    keep_images: (on) => `turned the keeping of photos ${on ? "on" : "off"}`,
    learn: (on) => `turned learning ${on ? "on" : "off"}`,
    liveness: (mode) => `set liveness to "${LIVENESS[mode]}"`,
    snapshot_hours: (hours) =>
      hours ? `set snapshots to be kept for ${counted(hours, "hour")}` : "turned snapshots off",
    fmr: rate("error rate of verification"),
    fpir: rate("error rate of identification"),
  };
  return Object.keys(settings)
    .filter((name) => name in details)
    .map((name) => settings[name](details[name]));
}

/** Returns what a new key may do, such as "with the role Door, for the group lab". */
export function keyTerms({ scopes, galleries = [], groups = [] }) {
  const role = roleOf(scopes);
  const permissions = scopes.map((scope) => `"${SCOPES[scope]?.[0] ?? scope}"`);
  const limits = [
    galleries.length > 0 && named(galleries, "gallery", "galleries"),
    groups.length > 0 && named(groups, "group"),
  ].filter(Boolean);
  const powers = role ? `the role ${role.name}` : named(permissions, "permission");
  return `with ${powers}${limits.length ? `, for ${listed(limits)}` : ""}`;
}
