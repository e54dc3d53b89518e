// Signs in, and shows the page that the address names.

import { endVisit, here, link, replaceAddress } from "./core/address.js";
import { call } from "./core/api.js";
import { galleries } from "./core/lookups.js";
import { may, session } from "./core/session.js";
import { attentionPage } from "./pages/attention.js";
import { auditPage } from "./pages/audit.js";
import { enrolPage } from "./pages/enrol.js";
import { galleriesPage } from "./pages/galleries.js";
import { keysPage } from "./pages/keys.js";
import { livePage } from "./pages/live.js";
import { matchPage } from "./pages/match.js";
import { peoplePage } from "./pages/people.js";
import { personPage } from "./pages/person.js";
import { privacyPage } from "./pages/privacy.js";
import { signInPage } from "./pages/sign-in.js";
import { forgetPortraits } from "./photos/portraits.js";
import { button, card, heading } from "./ui/controls.js";
import { el, fill } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { clearToast } from "./ui/toast.js";
import { agreesToDiscard, hasUnsaved } from "./ui/unsaved.js";

// A page's `build(params)` returns its nodes, or a promise of them. A page with `under` is not in the menu.
const PAGES = [
  { id: "live", title: "Live", build: livePage, allowed: () => may("audit") },
  { id: "people", title: "People", build: peoplePage, allowed: () => may("read") },
  { id: "person", title: "Person", build: personPage, allowed: () => may("read"), under: "people" },
  { id: "attention", title: "Needs attention", build: attentionPage, allowed: () => may("read"), under: "people" },
  { id: "enrol", title: "Enrol", build: enrolPage, allowed: () => may("enroll") },
  { id: "match", title: "Match", build: matchPage, allowed: () => may("match") },
  { id: "audit", title: "Audit", build: auditPage, allowed: () => may("audit") },
  { id: "privacy", title: "Privacy", build: privacyPage, allowed: () => may("privacy") && session.isUnlimited },
  { id: "galleries", title: "Galleries", build: galleriesPage, allowed: () => may("admin") },
  { id: "keys", title: "Keys", build: keysPage, allowed: () => may("admin") && session.isUnlimited },
];
const [header, main, nav, account] = ["header", "main", "nav", ".account"].map((each) => document.querySelector(each));

function failure(title, message) {
  return [heading(title), card(null, el("p", { role: "alert" }, message), el("p", {}, button("Try again", show)))];
}

async function show() {
  if (!session.key) return;
  const signal = endVisit();
  const pages = PAGES.filter((page) => page.allowed());
  const page = pages.find(({ id }) => id === here().page) ?? pages[0];
  if (page && page.id !== here().page) replaceAddress(page.id);
  const item = ({ id, title }) =>
    el("a", { href: link(id), ariaCurrent: id === (page.under ?? page.id) ? "page" : null }, icon(id), title);
  fill(nav, pages.filter(({ under }) => !under).map(item));
  document.title = page ? `${page.title} · msdgr` : "msdgr";
  fill(main);
  let nodes;
  try {
    nodes = page
      ? await page.build(here().params)
      : heading("Nothing to show", "This key allows nothing that the console does.");
  } catch (error) {
    nodes = failure(page.title, error.message);
  }
  if (signal.aborted) return;
  fill(main, nodes);
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
}

async function signIn(secret) {
  session.secret = secret;
  session.key = await call("GET", "key");
  const nobodyIsEnrolled = async () => (await galleries()).every(({ subjects }) => subjects === 0);
  if (!here().page && may("enroll") && may("read") && (await nobodyIsEnrolled())) replaceAddress("enrol");
  fill(
    account,
    el("span", { title: "The key that you signed in with" }, session.key.name),
    button("Sign out", signOut, { icon: "out" }),
  );
  header.hidden = false;
  await show();
}

function askForKey(message) {
  endVisit();
  session.end();
  forgetPortraits();
  clearToast();
  header.hidden = true;
  document.title = "Sign in · msdgr";
  fill(main, signInPage(signIn, message));
  main.querySelector("input").focus();
}

function signOut() {
  replaceAddress("");
  askForKey();
}

addEventListener("hashchange", async ({ oldURL }) => {
  if (!hasUnsaved()) return show();
  // The address has changed already. It is put back until the user has decided.
  history.pushState(null, "", oldURL);
  if (await agreesToDiscard()) history.back();
});
// The link to the present page does not change the address, but the user expects fresh data.
nav.onclick = async ({ target }) => {
  if (target.closest("a")?.hash === location.hash && (!hasUnsaved() || (await agreesToDiscard()))) show();
};
addEventListener(
  "keyrefused",
  () => session.key && askForKey("Your key has been revoked, or has expired. Sign in with another."),
);
// Without this, a file that is dropped beside a photo box would replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

if (session.secret) signIn(session.secret).catch((error) => askForKey(error.message));
else askForKey();
