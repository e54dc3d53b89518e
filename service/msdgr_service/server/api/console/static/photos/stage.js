// Shows a photo or the camera's view, with a box on each face.

import { box, el, fill } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

const LONGEST_SIDE = 1280;
const THUMBNAIL_SIDE = 160;

/** Returns a canvas that shows the photo, and follows its paint. */
export function canvasOf(photo) {
  const { width, height } = photo.bitmap;
  const zoom = Math.min(LONGEST_SIDE / Math.max(width, height), 1);
  const canvas = el("canvas", {
    width: width * zoom,
    height: height * zoom,
    role: "img",
    ariaLabel: "The chosen photo",
  });
  const pen = canvas.getContext("2d");
  pen.scale(zoom, zoom);
  function draw() {
    pen.clearRect(0, 0, width, height);
    photo.draw(pen);
  }
  photo.addEventListener("paint", draw);
  draw();
  return canvas;
}

/** Returns a small picture of the photo's chosen face, or else of its middle. */
export function thumbnailOf({ bitmap, chosen }) {
  if (!bitmap) return box("portrait", icon("person"));
  const { x = 0, y = 0, width, height } = chosen?.box ?? bitmap;
  const side = chosen ? 1.4 * Math.max(width, height) : Math.min(width, height);
  const canvas = el("canvas", { width: THUMBNAIL_SIDE, height: THUMBNAIL_SIDE, role: "img", ariaLabel: "New photo" });
  const part = [x + (width - side) / 2, y + (height - side) / 2, side, side];
  canvas.getContext("2d").drawImage(bitmap, ...part, 0, 0, THUMBNAIL_SIDE, THUMBNAIL_SIDE);
  return box("portrait", canvas);
}

/** Returns a frame around a canvas or a video. Its `mark` takes a list of `{box, label, tone, choose, chosen}`. */
export function framed(picture, width, height) {
  const marks = box("marks");
  const node = box("framed", picture, marks);
  node.style.setProperty("--shape", width / height);
  function markOf({ box: face, label, tone = "", choose, chosen }) {
    const className = `mark ${tone}`;
    const tag = label && el("span", {}, label);
    const mark = choose
      ? el("button", { type: "button", className, onclick: choose, ariaPressed: Boolean(chosen) }, tag)
      : el("div", { className }, tag);
    const shares = {
      left: face.x / width,
      top: face.y / height,
      width: face.width / width,
      height: face.height / height,
    };
    for (const [side, share] of Object.entries(shares)) mark.style[side] = `${100 * share}%`;
    return mark;
  }
  return Object.assign(node, {
    mark(faces) {
      const focused = [...marks.children].indexOf(document.activeElement);
      fill(marks, faces.map(markOf));
      marks.children[focused]?.focus();
    },
  });
}
