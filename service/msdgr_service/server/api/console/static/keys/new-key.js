// The dialogs that make a key and hand it over.

import { call } from "../core/api.js";
import { galleryNames, groupNames } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { SCOPES, tidy } from "../core/words.js";
import { button, field, group, input, note, option, radios } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { box, el } from "../ui/dom.js";
import { dayField, namesField } from "../ui/fields.js";
import { livenessField } from "../ui/gallery-settings.js";
import { ROLES, keyLabel, roleOf } from "./roles.js";

/** Returns the roles and the scopes. Choosing a role ticks its scopes, and ticking scopes finds their role. */
function permissions() {
  const options = [
    ...ROLES.map(({ name, purpose }) => [name, name, purpose]),
    ["custom", "Custom", "Choose each permission yourself."],
  ];
  const roles = radios("Role", "role", options, ROLES[0].name, "tiles two");
  const tick = ([value, [label, hint]]) =>
    option("checkbox", label, hint, { name: "scopes", value, checked: ROLES[0].scopes.includes(value) });
  const scopes = group("Permissions", "two", Object.entries(SCOPES).map(tick));
  scopes.dataset.field = "scopes";
  const details = el("details", {}, el("summary", {}, "What this key may do"), scopes);
  const ticks = [...scopes.querySelectorAll("input")];
  roles.onchange = ({ target }) => {
    const role = ROLES.find(({ name }) => name === target.value);
    if (role) for (const each of ticks) each.checked = role.scopes.includes(each.value);
    else details.open = true;
  };
  scopes.onchange = () => {
    const name = roleOf(ticks.filter(({ checked }) => checked).map(({ value }) => value))?.name ?? "custom";
    for (const each of roles.querySelectorAll("input")) each.checked = each.value === name;
  };
  return [roles, details];
}

/** `others` are the keys that were there before. */
function handOver(issued, others) {
  const { key, warnings } = issued;
  const name = keyLabel(issued, others);
  const secret = input("secret", { value: key, readOnly: true, className: "secret", onfocus: () => secret.select() });
  const copied = el("p", { role: "status", className: "faint" });
  async function copy() {
    // Browsers give a page the clipboard only over HTTPS, or on localhost.
    if (!navigator.clipboard) {
      secret.focus();
      copied.textContent = "The key is selected. Copy it with the keyboard.";
      return;
    }
    await navigator.clipboard.writeText(key);
    copied.textContent = "Copied.";
  }
  const body = [
    note("warn", "Copy it now. It is shown only this once."),
    field("The new key", secret, null, button("Copy", copy, { icon: "copy" })),
    copied,
    name !== issued.name && el("p", {}, `Another key has the same name, so lists call this one ${name}.`),
    warnings.map((words) => note("warn", words)),
  ];
  return ask({ title: `The key for ${name}`, body, action: "Done", cancel: null });
}

/** Asks what the key is for, makes it, and shows its secret. Returns whether a key was made. */
export async function newKey() {
  const [names, { keys }] = await Promise.all([galleryNames(), call("GET", "keys")]);
  const galleries = namesField("Galleries", "galleries", names, [], {
    hint: "With none ticked, the key may use all galleries.",
  });
  const groupHint = "A door lets in only members of the ticked groups. With none ticked, it lets in everybody.";
  const groups = namesField("Groups", "groups", await groupNames(names), [], { hint: groupHint, adding: "New group" });
  const lastDay = dayField("Last day of use", "expires_at", null);
  const rate = field(
    "Calls a minute",
    input("rate_limit", { type: "number", min: 0, value: 1200, required: true }),
    "With 0, there is no limit.",
  );
  const body = [
    field(
      "Name",
      input("name", { required: true, maxLength: 64, placeholder: "Front door" }),
      "The audit trail shows this name.",
    ),
    permissions(),
    galleries,
    groups,
    livenessField("", { "": "Required of faces for a door, and not checked for other roles" }),
    el("details", {}, el("summary", {}, "Limits"), box("stack", lastDay, rate)),
  ];
  let issued;
  async function work(values) {
    if (!values.has("scopes")) throw new Problem("Tick at least one.", { field: "scopes" });
    const expires_at = lastDay.read() ? new Date(`${lastDay.read()}T23:59:59`) : undefined;
    if (expires_at < new Date()) throw new Problem("That day has passed.", { field: "expires_at" });
    issued = await call("POST", "keys", {
      name: tidy(values.get("name")),
      scopes: values.getAll("scopes"),
      galleries: galleries.read(),
      groups: groups.read(),
      expires_at,
      liveness: values.get("liveness") || undefined,
      rate_limit: Number(values.get("rate_limit")),
    });
  }
  if (await ask({ title: "New key", body, action: "Create the key", work, wide: true })) await handOver(issued, keys);
  return Boolean(issued);
}
