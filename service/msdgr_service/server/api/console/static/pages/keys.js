// The list of keys.

import { call, path } from "../core/api.js";
import { session } from "../core/session.js";
import { SCOPES, listed, when } from "../core/words.js";
import { newKey } from "../keys/new-key.js";
import { keyLabel, roleOf } from "../keys/roles.js";
import { button, empty, heading, note } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { badge, box, el, faint } from "../ui/dom.js";
import { pagedList } from "../ui/list.js";
import { toast } from "../ui/toast.js";

const hasExpired = ({ expires_at }) => Boolean(expires_at) && new Date(expires_at) <= new Date();
const works = (key) => !key.revoked_at && !hasExpired(key);
const managesKeys = (key) => works(key) && key.scopes.includes("admin") && !key.galleries.length && !key.groups.length;
const allKeys = async () => (await call("GET", "keys")).keys;

/** Returns what the key is for, and when it was made and used. */
function termsOf({ scopes, galleries, groups, liveness, created_at, last_seen }) {
  return [
    roleOf(scopes)?.name ?? listed(scopes.map((scope) => SCOPES[scope]?.[0] ?? scope)),
    galleries.length ? `galleries: ${listed(galleries)}` : "all galleries",
    groups.length > 0 && `groups: ${listed(groups)}`,
    liveness === "require" && "liveness required",
    `created ${when(created_at)}`,
    last_seen && `last used ${when(last_seen)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Asks, and revokes the key, which the list calls `name`. Returns whether it was revoked. */
async function revoke(key, name) {
  const { key_id } = key;
  const own = key_id === session.key.key_id;
  // Whoever revokes another key still has their own, so only one's own key can be the last.
  const last = own && !(await allKeys()).some((other) => other.key_id !== key_id && managesKeys(other));
  const body = [
    faint(termsOf(key)),
    last &&
      note(
        "bad",
        "This is the only administrator's key. Without it, nobody can manage keys in the console. Create another first, or you will need the command msdgr keys create on the server.",
      ),
    own && el("p", {}, "You are signed in with this key, so you will be signed out."),
    el("p", {}, "Everything that uses it stops at once. This cannot be undone."),
  ];
  const work = () => call("DELETE", path`keys/${key_id}`);
  return ask({ title: `Revoke ${name}?`, body, action: "Revoke", danger: true, mustType: last && name, work });
}

function row(key, name, changed) {
  const { key_id, revoked_at, expires_at } = key;
  async function end() {
    if (!(await revoke(key, name))) return;
    toast(`The key ${name} is revoked.`);
    await changed();
  }
  const states = [
    key_id === session.key.key_id && { label: "Your key" },
    revoked_at
      ? { label: "Revoked", tone: "bad" }
      : hasExpired(key)
        ? { label: "Expired", tone: "warn" }
        : { label: "Active", tone: "good" },
    works(key) && expires_at && { label: `Until ${when(expires_at)}` },
  ];
  return el(
    "li",
    { className: "thing" },
    box("words", el("strong", {}, name), el("small", {}, termsOf(key))),
    box("row status", states.filter(Boolean).map(badge)),
    box("buttons", !revoked_at && button("Revoke", end, { about: name, className: "quiet danger" })),
  );
}

export async function keysPage() {
  async function fetchPage() {
    const keys = (await allKeys()).toSorted((a, b) => works(b) - works(a));
    return { rows: keys.map((key) => row(key, keyLabel(key, keys), list.load)) };
  }
  const list = pagedList("Keys", fetchPage, () => empty("keys", "No key has been made yet."));
  const create = button("New key", async () => (await newKey()) && list.load(), { icon: "add", className: "main" });
  await list.load();
  return [heading("Keys", "Give each door and each desk its own key, with only what it needs.", create), list];
}
