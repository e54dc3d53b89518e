// Lets the user cover part of a photo with the pointer, the keyboard or a button, and undo it.

import { button } from "../ui/controls.js";
import { box, el, fill, shape } from "../ui/dom.js";
import { coversOf } from "./covers.js";
import { SIDE } from "./panel.js";

const WIDTH = 64;
const STEP = 24;
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

/** Adds the brush to the panel that shows the photo. `painted()` is called after each finished change. */
export function brush(panel, photo, modality, painted) {
  const { canvas } = panel;
  const cursor = shape("circle", { class: "cursor", cx: SIDE / 2, cy: SIDE / 2, r: WIDTH / 2 });
  const colour = modality === "iris" ? "#bbb" : "#9cc3e0";
  let place = [SIDE / 2, SIDE / 2];
  let dragging = false;

  const add = (stroke) => photo.paint((strokes) => strokes.push({ ...stroke, colour }));
  const start = (point) => add({ points: [panel.toImage(...point)], width: WIDTH / panel.view.zoom });
  const extend = (point) => photo.paint((strokes) => strokes.at(-1).points.push(panel.toImage(...point)));
  const pointOf = (event) => [event.offsetX, event.offsetY].map((each) => (each * SIDE) / canvas.clientWidth);

  Object.assign(canvas, { tabIndex: 0, role: "application" });
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    dragging = true;
    start(pointOf(event));
  };
  canvas.onpointermove = (event) => dragging && extend(pointOf(event));
  canvas.onlostpointercapture = () => {
    if (dragging) painted();
    dragging = false;
  };
  canvas.onkeydown = (event) => {
    if (event.key === " ") {
      if (!event.repeat) {
        start(place);
        painted();
      }
    } else if (event.key in ARROWS) {
      place = place.map((each, axis) => Math.min(Math.max(each + ARROWS[event.key][axis], 0), SIDE));
      cursor.setAttribute("cx", place[0]);
      cursor.setAttribute("cy", place[1]);
    } else return;
    event.preventDefault();
  };

  const covers = box("row");
  /** Fits the ready-made covers to the face that has these points. */
  function fitCovers(pairs) {
    const cover = ([label, stroke]) =>
      button(label, () => {
        add(stroke);
        painted();
      });
    fill(covers, Object.entries(coversOf(pairs, modality)).map(cover));
  }
  const removing = (change) => () => {
    if (!photo.strokes.length) return;
    photo.paint(change);
    painted();
  };
  const undo = button(
    "Undo",
    removing((strokes) => strokes.pop()),
    { icon: "undo", className: "quiet", "data-repeats": true },
  );
  const uncover = button(
    "Uncover",
    removing((strokes) => strokes.splice(0)),
    { className: "quiet" },
  );
  const hint = el("small", {}, "Or drag over the photo. By keyboard, the arrows move the brush and Space paints.");
  return { cursor, fitCovers, controls: box("stack tight", box("row", covers, undo, uncover), hint) };
}
