// Shows the photo beside the reference, with each region coloured by its evidence. msdgr/picture.py has the same rules.

import { capital, spaced } from "../core/words.js";
import { option } from "../ui/controls.js";
import { badge, box, el, fill, shape } from "../ui/dom.js";
import { brush } from "./brush.js";
import { Panel, SIDE } from "./panel.js";

const WIDTH = 1000;
const GRADES = {
  alike: { label: "Alike", tone: "good" },
  unsure: { label: "Unsure", tone: "warn" },
  unlike: { label: "Like a stranger", tone: "bad" },
  covered: { label: "Hidden" },
};

function gradeOf({ visible, evidence }, threshold) {
  if (!visible) return "covered";
  return evidence >= threshold ? "alike" : evidence >= threshold / 2 ? "unsure" : "unlike";
}

/** Returns the sentences that say how the raw score is made up. */
function sums({ node_pairs: pairs, regions, base }) {
  const raw = regions.reduce((sum, { contribution }) => sum + contribution, base);
  const parts = regions.map(({ name, contribution }) => `${spaced(name)} ${contribution.toFixed(3)}`);
  if (Math.abs(base) >= 0.0005) parts.push(`the whole image ${base.toFixed(3)}`);
  return [
    `Both images show ${pairs.filter(({ kept }) => kept).length} of the ${pairs.length} points.`,
    `The score before calibration is ${raw.toFixed(3)}. It is the sum of: ${parts.join(", ")}.`,
  ].map((words) => el("p", {}, words));
}

/** `painted()` is called after the user has changed the paint on the photo. */
export function explanationView(photo, modality, painted) {
  const [left, right] = [new Panel(), new Panel()];
  left.canvas.ariaLabel = "The photo";
  right.canvas.ariaLabel = "The reference";
  const graph = shape("g", {});
  const painter = photo.bitmap && brush(left, photo, modality, painted);
  const overlay = shape("svg", { viewBox: `0 0 ${WIDTH} ${SIDE}`, "aria-hidden": true }, graph, painter?.cursor);
  const [switches, caption, numbers] = [box("chips"), el("small"), box("stack tight")];
  const regions = el("ul", { className: "regions", ariaLabel: "Regions" });
  let pairs = [];
  let grades = {};
  let shownReference;

  const drawPhoto = () => left.view && left.draw(photo.bitmap && ((pen) => photo.draw(pen)), modality);
  photo.addEventListener("paint", drawPhoto);

  function drawGraph() {
    const scales = [...switches.querySelectorAll(":checked")].map(({ value }) => value);
    const joined = new Set();
    fill(graph);
    for (const pair of pairs.filter(({ scale }) => scales.includes(scale))) {
      const [from, to] = [left.toPanel(pair.probe), right.toPanel(pair.reference)];
      to.x += WIDTH - SIDE;
      const grade = pair.kept ? grades[pair.region] : "covered";
      if (grade === "alike" && !joined.has(pair.region)) {
        joined.add(pair.region);
        graph.append(shape("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }));
      }
      for (const { x, y, radius } of [from, to])
        graph.append(shape("circle", { cx: x, cy: y, r: 0.2 * radius, class: grade }));
    }
  }

  const node = box(
    "explanation",
    box(
      "stack",
      box("pair", left.canvas, right.canvas, overlay),
      box(
        "captions",
        el("small", {}, photo.bitmap ? "This photo" : "This photo (the browser cannot show it)"),
        caption,
      ),
      painter?.controls,
    ),
    box("stack", regions, el("details", {}, el("summary", {}, "The numbers"), box("stack tight", switches, numbers))),
  );
  return Object.assign(node, {
    /** `reference` is a bitmap, or null. With `newFace`, the photo is framed again. */
    show(explanation, threshold, reference, name, newFace) {
      pairs = explanation.node_pairs.toSorted((a, b) => b.weight - a.weight);
      grades = Object.fromEntries(explanation.regions.map((region) => [region.name, gradeOf(region, threshold)]));
      // Neither picture may move while the user paints.
      if (!left.view || newFace) {
        left.frame(pairs.map((pair) => pair.probe));
        painter?.fitCovers(pairs);
      }
      drawPhoto();
      if (!reference || reference !== shownReference) right.frame(pairs.map((pair) => pair.reference));
      shownReference = reference;
      right.draw(reference && ((pen) => pen.drawImage(reference, 0, 0)), modality);
      caption.textContent = `${name}${reference ? "" : " (no photo to show)"}`;
      if (!switches.children.length) {
        const scales = new Set(explanation.node_pairs.map(({ scale }) => scale));
        fill(
          switches,
          [...scales].map((value) =>
            option("checkbox", `${capital(value)} points`, null, { value, checked: true, onchange: drawGraph }),
          ),
        );
      }
      fill(
        regions,
        explanation.regions.map(({ name }) => el("li", {}, capital(spaced(name)), badge(GRADES[grades[name]]))),
      );
      fill(numbers, sums(explanation));
      drawGraph();
    },
    /** Takes away all that belongs to the last answer. The photo and the brush stay. */
    clear() {
      pairs = [];
      for (const part of [regions, numbers, graph]) fill(part);
    },
  });
}
