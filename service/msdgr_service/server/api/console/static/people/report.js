// The report on a person: a web page in one file, which opens and prints without the service.

import { sentenceOf } from "../activity/sentences.js";
import { call, path, send } from "../core/api.js";
import { capital, listed, qualityOf, textOf, when } from "../core/words.js";
import { el, faint, facts } from "../ui/dom.js";
import { toast } from "../ui/toast.js";
import { lastValid, statusBadges } from "./status.js";

// Users' text only ever becomes text nodes. Beyond that, the file may run and fetch nothing.
const POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

function figure(picture, caption) {
  const image = picture && el("img", { alt: caption, jpeg: picture.image });
  return el("figure", {}, image || el("p", {}, "No picture is kept"), el("figcaption", {}, caption));
}

function record(person, pictures) {
  const day = (value) => (value ? when(value) : "None");
  const photo = ({ template_id, modality, learnt, created_at, quality }) =>
    figure(
      pictures.find((each) => each.template_id === template_id),
      `${capital(modality)}, ${learnt ? "learnt at a door" : "enrolled"} ${when(created_at)}. ${qualityOf(quality).label}`,
    );
  const notes = Object.entries(person.metadata).map(([kind, value]) => [kind, textOf(value) || "(empty)"]);
  return [
    el("h2", {}, `Record in the gallery ${person.gallery}`),
    facts([
      ["Enrolled", when(person.created_at)],
      ["Status", listed(statusBadges(person).map(({ textContent }) => textContent))],
      ["Groups", listed(person.groups) || "None"],
      ["First valid day", day(person.valid_from)],
      ["Last valid day", day(lastValid(person))],
      ["Erasure date", day(person.erase_on)],
      ["Staff list", person.managed_by],
    ]),
    notes.length > 0 && [el("h3", {}, "Notes"), facts(notes)],
    person.templates.length > 0 && [
      el("h3", {}, "Photos"),
      faint("Measurements of each are stored. A kept photo is cut to the face or the eye here."),
      person.templates.map(photo),
    ],
  ];
}

function table(entries, name, pictures = []) {
  const snapshots = new Map(pictures.map((each) => [each.decision_id, each]));
  function row(entry) {
    const picture = snapshots.get(entry.details.decision_id ?? entry.entry_id);
    const shown = picture && !["learn_template", "mark_wrong"].includes(entry.action);
    const words = el("p", {}, sentenceOf(entry, new Map(), name)).textContent;
    const cells = [
      when(entry.time),
      entry.gallery,
      words,
      shown && el("img", { alt: "Snapshot", jpeg: picture.image }),
    ];
    return el(
      "tr",
      {},
      cells.map((cell) => el("td", {}, cell)),
    );
  }
  const titles = ["Time", "Gallery", "What happened", "Snapshot"].map((title) => el("th", {}, title));
  if (!entries.length) return faint("There are none.");
  return el("table", {}, el("thead", {}, el("tr", {}, titles)), el("tbody", {}, entries.map(row)));
}

function content({ subject_id: name, subjects, audit, unconfirmed, blocked, pictures }) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return [
    el("h1", {}, `Report on ${name}`),
    faint(
      `What the face and iris matching service stores under this name, as of ${when(new Date().toJSON())}. `,
      `Times are in the zone ${zone}.`,
    ),
    !subjects.length && el("p", {}, "No gallery has a record under this exact name."),
    blocked && el("p", {}, "An erasure was requested for this name, so no staff list enrols it again."),
    subjects.map((person) => record(person, pictures)),
    el("h2", {}, "Attempts and changes"),
    faint("A snapshot is left out if it may show somebody else."),
    table(audit, name, pictures),
    unconfirmed.length > 0 && [
      el("h2", {}, "Unconfirmed refusals"),
      faint("Nobody was recognised in these attempts. They may be somebody else's, so their snapshots are left out."),
      table(unconfirmed, name),
    ],
  ];
}

async function documentOf(report) {
  const styles = await (await send("GET", "console/styles/report.css")).text();
  // The console's own policy allows no pictures inside a page. They are set in a document that loads nothing.
  const page = document.implementation.createHTMLDocument(`Report on ${report.subject_id}`);
  page.body.append(el("main", {}, content(report)));
  for (const image of page.images) image.src = `data:image/jpeg;base64,${image.jpeg}`;
  return `<!doctype html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    ${page.head.innerHTML}<style>${styles}</style></head>${page.body.outerHTML}</html>`;
}

/** Saves everything that is stored about a person: as a document, or with `asData` as JSON for programs. */
export async function downloadReport(name, asData = false) {
  const report = await call("GET", path`people/${name}`, { pictures: true });
  const [text, type, ending] = asData
    ? [JSON.stringify(report, null, 2), "application/json", "json"]
    : [await documentOf(report), "text/html", "html"];
  const href = URL.createObjectURL(new Blob([text], { type }));
  el("a", { href, download: `report-${name}.${ending}` }).click();
  URL.revokeObjectURL(href);
  toast(`The report on ${name} is in your downloads.`);
}
