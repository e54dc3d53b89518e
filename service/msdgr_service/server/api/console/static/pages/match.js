// Identifies, verifies or compares. A verdict is on the screen only while it is about the photo that is shown.

import { remember } from "../core/address.js";
import { call } from "../core/api.js";
import { galleries, storedName } from "../core/lookups.js";
import { Problem } from "../core/problems.js";
import { may } from "../core/session.js";
import { turns } from "../core/turns.js";
import { tidy } from "../core/words.js";
import { resultOf } from "../match/result.js";
import { picker } from "../photos/picker.js";
import { clearProblem, showProblem } from "../ui/attempt.js";
import { field, heading, input, note, option, questionForm, radios, submit } from "../ui/controls.js";
import { box, el, faint, fill } from "../ui/dom.js";
import { galleryField, modalityField } from "../ui/fields.js";

const MODES = [
  ["identify", "Who is this?"],
  ["verify", "Is this a given person?"],
  ["compare", "Are these the same person?"],
];
const MAX_FACES = 10;

/** Makes a change to the page, and scrolls so that `anchor` stays where it is on the screen. */
function holding(anchor, change) {
  const { top } = anchor.getBoundingClientRect();
  const result = change();
  scrollBy(0, anchor.getBoundingClientRect().top - top);
  return result;
}

export async function matchPage(params) {
  const [gallery, modality] = [galleryField(await galleries(), params.gallery), modalityField(params.modality)];
  const settings = () => ({ gallery: gallery.read(), modality: modality.querySelector("select").value });
  const name = input("subject_id", { required: true, maxLength: 256, value: params.name });
  const person = field(
    "Name or id",
    name,
    !may("admin") && "Too many tries that fail lock this person out for a while.",
  );
  const strict = option("checkbox", "Refuse a face that is not live", null, {
    name: "strict",
    checked: Boolean(params.strict),
  });
  const verdict = el("div", { role: "status", className: "stack answer" });
  const below = box("stack");
  const probe = picker("Photo", "image", { settings, onChange: reset });
  const reference = picker("Other photo", "reference_image", { settings, onChange: reset });
  let current = null; // the question that the screen is about, and its result
  const nextTurn = turns();

  /** Takes the verdict away, and drops any answer that is still on its way. Returns the next answer's `fresh`. */
  function clearVerdict() {
    fill(verdict);
    probe.label(null);
    current?.result.clear();
    clearProblem(node);
    if (current) clearProblem(current.result.why);
    return nextTurn();
  }

  function reset() {
    clearVerdict();
    current = null;
    fill(below);
    node.style.minHeight = "";
  }

  /** Says that the work has begun, and returns its result. */
  async function waitFor(work) {
    const fresh = clearVerdict();
    const sign = faint("Matching…");
    fill(verdict, sign);
    return fresh(work()).finally(() => sign.remove());
  }

  async function send({ photo, reference: other, route, ...fields }) {
    try {
      return await call("POST", route, { ...fields, image: await photo.blob(), reference_image: other?.file });
    } catch (problem) {
      if (photo.strokes.length && problem.code === "no_face")
        throw new Problem("So much is covered that no face is found. Press Undo.");
      throw await reference.explain(await probe.explain(problem));
    }
  }

  /** The picture must stay under the brush, so nothing around it may shrink, and what grows above it is scrolled away. */
  async function afterPainting(matchesAgain) {
    const { question, result } = current;
    for (const part of [node, result.why]) part.style.minHeight = `${part.getBoundingClientRect().height}px`;
    if (!matchesAgain) return clearVerdict();
    const decision = await waitFor(() => send(question));
    await holding(result.why, () => result.show(decision));
  }

  function begin(question) {
    // Each failed verification counts towards the real person's lockout, unless the key is an administrator's.
    const counts = Boolean(question.subject_id) && !may("admin");
    const paintNote =
      counts &&
      note(
        "warn",
        `Painting does not match again by itself. Press Match when you are ready. Each try that fails counts towards locking ${question.subject_id} out.`,
      );
    const painted = () => afterPainting(!counts).catch((error) => showProblem(result.why, error));
    const result = resultOf(question, { place: verdict, label: probe.label, painted, paintNote });
    current = { question, result };
    fill(below, result.why);
  }

  async function match(values, fresh) {
    const mode = values.get("mode");
    const [photo] = await fresh(probe.read());
    const [other] = mode === "compare" ? await fresh(reference.read()) : [];
    if (!current) {
      const isFace = settings().modality === "face";
      const subject_id =
        mode === "verify" ? await waitFor(() => storedName([gallery.read()], tidy(name.value))) : undefined;
      begin({
        ...settings(),
        route: mode === "identify" ? "identify" : "verify",
        photo,
        reference: other,
        subject_id,
        max_faces: mode === "identify" && isFace ? MAX_FACES : undefined,
        liveness: isFace ? (values.has("strict") ? "require" : "observe") : undefined,
      });
    }
    const { question, result } = current;
    await result.show(await waitFor(() => send(question)));
    verdict.scrollIntoView({ block: "nearest" });
  }

  function arrange() {
    const values = new FormData(node);
    const mode = values.get("mode");
    person.hidden = name.disabled = mode !== "verify";
    reference.hidden = mode !== "compare";
    strict.hidden = settings().modality !== "face";
    if (reference.hidden) reference.clear();
    return { mode, ...settings(), name: mode === "verify" && name.value.trim(), strict: values.has("strict") && "yes" };
  }

  const mode = radios(
    "Question",
    "mode",
    MODES,
    MODES.some(([each]) => each === params.mode) ? params.mode : "identify",
    "segments",
  );
  const side = box("stack", person, box("filters", gallery, modality), strict, submit("Match"), verdict);
  const node = questionForm("card", match, mode, box("columns wide-first", box("pickers", probe, reference), side));
  node.oninput = ({ target }) => {
    if (target.type === "file") return;
    reset();
    remember(arrange(), target.name !== "mode");
  };
  gallery.onchange = modality.onchange = () => [probe, reference].forEach((each) => each.inspectAgain());
  arrange();
  return [heading("Match", "Check a photo as a door would."), node, below];
}
