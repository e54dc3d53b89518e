// The people who need attention, in every gallery that the key may use.

import { link } from "../core/address.js";
import { find, path, personPath } from "../core/api.js";
import { galleryNames } from "../core/lookups.js";
import { may } from "../core/session.js";
import { counted, qualityOf } from "../core/words.js";
import { portrait } from "../photos/portraits.js";
import { attempt } from "../ui/attempt.js";
import { button, card, heading } from "../ui/controls.js";
import { badge, box, el, faint, fill } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

const PAGE_SIZE = 20;
const KINDS = [
  {
    kind: "often_refused",
    scope: "audit",
    title: "Often refused",
    advice: "Three or more refusals in the last 14 days, with the unconfirmed ones. Their page shows why.",
    label: ({ refusals }) => ({ label: counted(refusals, "refusal"), tone: "warn" }),
  },
  {
    kind: "same_face",
    title: "Two ids with one face",
    advice: "A door may take one for the other. Unless they are two people, such as twins, erase one of them.",
    label: () => ({ label: "Same face", tone: "warn" }),
  },
  {
    kind: "poor_photos",
    title: "Poor photos",
    advice: "Even their best photo is only fair or poor. Add a sharp, well-lit one that shows the whole face.",
    label: ({ quality }) => qualityOf(quality),
  },
];

async function row(concern, label, withGallery) {
  const { subject, same_face_as } = concern;
  const { gallery } = subject;
  const other = same_face_as && (await find(personPath({ gallery, subject_id: same_face_as })));
  const name = ({ subject_id }) => el("a", { href: link("person", { gallery, name: subject_id }) }, subject_id);
  return el(
    "li",
    { className: "attempt" },
    box("portraits", portrait(subject), other && portrait(other)),
    box(
      "words",
      el("span", {}, name(subject), other && [" and ", name(other)]),
      withGallery && el("small", {}, gallery),
    ),
    box("outcome", badge(label(concern))),
  );
}

/** The service looks at a part of a gallery in each call, so the rows appear as they are found. */
function section({ kind, title, advice, label }, galleries) {
  const [rows, status] = [el("ul", { className: "rows", ariaLabel: title }), el("div", { role: "status" })];
  const [waiting, seen] = [[...galleries], new Set()];
  let cursor;

  async function addRows() {
    const [gallery] = waiting;
    const page = await find(path`galleries/${gallery}/attention`, { kind, cursor, limit: PAGE_SIZE });
    for (const concern of page?.concerns ?? []) {
      // Each of two people with one face may be listed with the other.
      const id = JSON.stringify([gallery, [concern.subject.subject_id, concern.same_face_as].sort()]);
      if (!seen.has(id)) rows.append(await row(concern, label, galleries.length > 1));
      seen.add(id);
    }
    cursor = page?.next_cursor;
    if (!cursor) waiting.shift();
  }
  async function load() {
    const wanted = seen.size + PAGE_SIZE;
    fill(status, faint("Looking…"));
    try {
      while (waiting.length && seen.size < wanted) await addRows();
    } finally {
      more.hidden = !waiting.length;
      fill(status, !waiting.length && !seen.size && el("p", {}, "Nobody."));
    }
  }
  const more = button("Show more", load, { hidden: true, about: title.toLowerCase() });
  const node = card(title, faint(advice), rows, status, box("row", more));
  attempt(node, load);
  return node;
}

export async function attentionPage() {
  const galleries = await galleryNames();
  return [
    el("a", { href: link("people"), className: "back" }, icon("back"), "All people"),
    heading("Needs attention", "People who are likely to have trouble at a door."),
    KINDS.filter(({ scope = "read" }) => may(scope)).map((each) => section(each, galleries)),
  ];
}
