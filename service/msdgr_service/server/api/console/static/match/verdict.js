// Says a decision in words.

import { capital, listed, reasonOf } from "../core/words.js";
import { livenessBadge } from "../photos/advice.js";
import { box, el } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

/** Returns the comparison that a decision is about. It is the nearest one if nobody was recognised. */
export function pairOf(decision) {
  const { candidates, reason } = decision;
  return candidates
    ? (candidates.find((each) => each.reason === reason) ?? candidates[0])
    : decision.scores && decision;
}

/** Returns a decision's title. It comes from the reason alone, which says nothing about somebody who was not recognised. */
export const titleOf = ({ match, subject_id, reason }) =>
  match && subject_id ? `Match: ${subject_id}` : reasonOf(reason).label;

function oneIn(score) {
  if (score > 6) return "less than once in a million comparisons"; // No calibration measures further.
  return score < 0.3
    ? "more often than not"
    : `about once in ${Number((10 ** score).toPrecision(2)).toLocaleString()} comparisons`;
}

function sentence(decision, pair) {
  const { reason, threshold, candidates, unusable, liveness_detail } = decision;
  if (unusable) return unusable;
  if (reason === "not_live") return liveness_detail ?? `${capital(reasonOf(reason).cause)}.`;
  if (!["matched", "no_match"].includes(reason)) {
    return `${(candidates && pair?.subject_id) || "This person"} is recognised, but is ${reasonOf(reason).cause}.`;
  }
  if (threshold === undefined) return "This key is told only the decision.";
  if (!pair) return "This gallery has nobody to compare the photo with.";
  // A person who may not pass is always given the score 0, so it says nothing here.
  if (pair.barred) return candidates ? "Nobody in this gallery is recognised." : "This is not that person.";
  return `The ${candidates && reason === "no_match" ? "best " : ""}score is ${pair.score.toFixed(1)}, and ${threshold.toFixed(1)} is needed. Two different people score that high ${oneIn(pair.score)}.`;
}

/** Returns a bar that shows the score against the threshold, which is in its middle. */
function gauge(score, threshold) {
  const bar = box("level");
  bar.style.width = `${Math.min(Math.max(50 * (score / threshold), 1.5), 100)}%`;
  return el("div", { className: "gauge", ariaHidden: true }, box("track", bar), el("small", {}, "needed"));
}

const headline = (tone, title, tag = "h2") =>
  box("row", el("span", { className: "seal" }, icon(tone)), el(tag, {}, title));

/** Returns what a photo with several faces comes to. No single face's verdict may stand for the others. */
export function summaryView(faces) {
  const names = faces.filter(({ match }) => match).map(({ subject_id }) => subject_id);
  const tone =
    names.length === faces.length
      ? "good"
      : faces.some(({ reason }) => reasonOf(reason).tone !== "bad")
        ? "warn"
        : "bad";
  const title = names.length
    ? `${names.length} of ${faces.length} faces ${names.length > 1 ? "match" : "matches"}: ${listed(names)}`
    : `None of the ${faces.length} faces may pass`;
  const atADoor = `A door goes by the largest face, which is ${faces[0].match ? faces[0].subject_id : "refused"}.`;
  return box(`verdict ${tone}`, headline(tone, title), el("p", {}, atADoor));
}

/** With `amongOthers`, the decision is for one of several faces, and stands under their summary. */
export function verdictView(decision, amongOthers) {
  const { tone } = reasonOf(decision.reason);
  const pair = pairOf(decision);
  const title = `${titleOf(decision)}${!amongOthers && decision.face_count > 1 ? " (the largest face)" : ""}`;
  return box(
    `verdict ${tone}`,
    headline(tone, title, amongOthers ? "h3" : "h2"),
    el("p", {}, sentence(decision, pair)),
    pair && !pair.barred && decision.reason !== "not_live" && gauge(pair.score, decision.threshold),
    typeof decision.live === "boolean" && box("row", livenessBadge(decision.live)),
  );
}
