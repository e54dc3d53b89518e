// Ready-made sets of scopes.

export const ROLES = [
  { name: "Door", scopes: ["match"], purpose: "Asks who is there, and learns only the decision." },
  {
    name: "Enrolment desk",
    scopes: ["enroll", "read", "photos", "edit"],
    purpose: "Enrols people, and keeps their groups and dates up to date.",
  },
  {
    name: "Security desk",
    scopes: ["match", "scores", "enroll", "read", "photos", "edit", "audit"],
    purpose: "Watches the doors, checks and adds faces, and suspends people.",
  },
  { name: "Privacy officer", scopes: ["privacy", "read", "audit"], purpose: "Reports on a person, and erases them." },
  { name: "Administrator", scopes: ["admin"], purpose: "Does everything, and manages galleries and keys." },
];

/** Returns the role that has exactly these scopes, if there is one. */
export const roleOf = (scopes) => ROLES.find((role) => String(role.scopes.toSorted()) === String(scopes.toSorted()));

/** Returns a key's name. If another of the keys has that name too, the start of its id tells them apart. */
export function keyLabel({ key_id, name }, keys) {
  const hasTwin = keys.some((other) => other.key_id !== key_id && other.name.toLowerCase() === name.toLowerCase());
  return hasTwin ? `${name} (${key_id.slice(0, 6)})` : name;
}
