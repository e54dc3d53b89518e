import { call, may, session } from "./api.js";
import { auditPage } from "./audit.js";
import { el, field, form, input } from "./dom.js";
import { enrolPage } from "./enrol.js";
import { galleriesPage } from "./galleries.js";
import { keysPage } from "./keys.js";
import { matchPage } from "./match.js";
import { stopCameras } from "./picker.js";

const PAGES = [
  { id: "match", title: "Match", scope: "match", build: matchPage },
  { id: "enrol", title: "Enrol", scope: "enroll", build: enrolPage },
  { id: "galleries", title: "Galleries", scope: "read", build: galleriesPage },
  { id: "keys", title: "Keys", scope: "admin", build: keysPage },
  { id: "audit", title: "Audit", scope: "audit", build: auditPage },
];
const main = document.querySelector("main");
const nav = document.querySelector("nav");

function show() {
  stopCameras();
  if (!session.key) return;
  const pages = PAGES.filter((page) => may(page.scope));
  const page = pages.find(({ id }) => `#${id}` === location.hash) ?? pages[0];
  const link = ({ id, title }) => el("a", { href: `#${id}`, ariaCurrent: id === page.id ? "page" : null }, title);
  nav.replaceChildren(...pages.map(link), el("button", { onclick: askForKey }, "Sign out"));
  const heading = el("h2", { tabIndex: -1 }, page?.title ?? "This key has no scope that the console uses.");
  main.replaceChildren(heading, ...(page?.build() ?? []));
  heading.focus();
}

async function signIn(secret) {
  if (!/^[ -~]+$/.test(secret)) throw new Error("That is not a key.");
  sessionStorage.setItem("key", secret);
  session.key = await call("GET", "key");
  session.gallery = session.key.galleries[0] ?? "default";
  show();
}

function askForKey() {
  stopCameras();
  session.key = null;
  sessionStorage.clear();
  nav.replaceChildren();
  const key = input("key", { type: "password", required: true });
  const hint = el("small", {}, "The first start prints one, unless MSDGR_API_KEY is set.");
  main.replaceChildren(form("Sign in", (values) => signIn(values.key.trim()), field("API key", key), hint));
  key.focus();
}

addEventListener("hashchange", show);
signIn(sessionStorage.getItem("key") ?? "").catch(askForKey);
