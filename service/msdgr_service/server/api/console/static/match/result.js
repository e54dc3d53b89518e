// Shows the answer to one question about one photo, and why.

import { turns } from "../core/turns.js";
import { reasonOf } from "../core/words.js";
import { explanationView } from "../photos/explanation.js";
import { hasCentreOf } from "../photos/photo.js";
import { keptPhoto } from "../photos/portraits.js";
import { button, card, note } from "../ui/controls.js";
import { box, el, faint, fill } from "../ui/dom.js";
import { pairOf, summaryView, titleOf, verdictView } from "./verdict.js";

/**
 * Returns `{show(answer), clear(), why}`. The verdict goes into `place`, and `why` is the card with the explanation.
 * The question has `photo`, `reference`, `gallery`, `modality` and `subject_id`.
 */
export function resultOf(question, { place, label, painted, paintNote }) {
  const view = explanationView(question.photo, question.modality, painted);
  const others = box("row");
  const meaning = faint(
    "Green parts agree far better than a stranger's do. Red parts agree no better. Cover a part to see what the rest is worth.",
  );
  const why = Object.assign(card("Why", meaning, view, paintNote, others), { hidden: true });
  const references = new Map();
  const nextTurn = turns();
  let inView = null; // the box of the face that is explained

  async function explain(decision, pair, newFace) {
    const fresh = nextTurn();
    view.clear();
    if (!pair?.explanation) return;
    const id = pair.template_id;
    if (id && !references.has(id)) references.set(id, keptPhoto(question.gallery, id));
    const reference = id ? await fresh(references.get(id)) : question.reference.bitmap;
    const name = pair.subject_id ?? question.subject_id ?? "The other photo";
    view.show(
      pair.explanation,
      decision.threshold,
      reference,
      decision.candidates && pair.reason === "no_match" ? `Not recognised as ${name}` : name,
      newFace,
    );
    why.hidden = false;
  }

  /** Unless `chosen` gives a face's number, the face that the user is looking at stays in view. At first that is one who matches. */
  function show(answer, chosen) {
    const faces = answer.faces?.length ? answer.faces : [answer];
    const same = inView ? faces.findIndex((face) => hasCentreOf(face.box, inView)) : -1;
    const at = chosen ?? [same, faces.findIndex(({ match }) => match), 0].find((number) => number >= 0);
    const [decision, newFace] = [faces[at], at !== same];
    inView = decision.box;
    const choose = (number) => () => show(answer, number);
    const title = (face, number) => `Face ${number + 1}: ${titleOf(face).replace(/^Match: /, "")}`;
    const tab = (face, number) => button(title(face, number), choose(number), { ariaPressed: number === at });
    const unchecked =
      answer.face_count > faces.length &&
      note(
        "warn",
        `The photo shows ${answer.face_count} faces. Only the ${faces.length > 1 ? `${faces.length} largest were` : "largest was"} checked.`,
      );
    fill(
      place,
      faces.length > 1 && [summaryView(faces), box("row", faces.map(tab))],
      verdictView(decision, faces.length > 1),
      unchecked,
    );
    const marks = faces.map((face, number) => ({
      box: face.box,
      tone: reasonOf(face.reason).tone,
      label: faces.length > 1 ? title(face, number) : titleOf(face),
    }));
    label(marks);
    const candidate = (each) => button(each.subject_id, () => explain(decision, each), { className: "quiet" });
    fill(
      others,
      decision.candidates?.length > 1 && [el("small", {}, "Compare with:"), decision.candidates.map(candidate)],
    );
    return explain(decision, pairOf(decision), newFace);
  }

  function clear() {
    nextTurn();
    view.clear();
    fill(others);
  }
  return { show, clear, why };
}
