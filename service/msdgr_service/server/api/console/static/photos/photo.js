// One photo that the user has chosen, with its faces and with what the user has painted over it.

import { el } from "../ui/dom.js";

// A face is cut out with this many times its size around it, which the liveness check and alignment need.
const SURROUNDINGS = 3;

export const blobOf = (canvas, quality = 0.95) =>
  new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", quality));
export const blobOfBase64 = (text) => new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);

/** Returns the upright picture, or null if the browser cannot read it. The service reads more formats. */
export const bitmapOf = (blob) => createImageBitmap(blob).catch(() => null);

/** Returns whether the centre of the box `other` lies in `box`. Two such boxes are taken to be of one face. */
export const hasCentreOf = (box, other) =>
  Math.abs(other.x + other.width / 2 - box.x - box.width / 2) < box.width / 2 &&
  Math.abs(other.y + other.height / 2 - box.y - box.height / 2) < box.height / 2;

export class Photo extends EventTarget {
  /** What the service found in the photo, largest first. */
  faces = [];
  /** The box of the face that the user has clicked. It outlasts another inspection. */
  clicked = null;
  /** Each stroke is `{points, width, colour}`, in the photo's pixels. */
  strokes = [];

  static async of(file) {
    return Object.assign(new Photo(), { file, bitmap: await bitmapOf(file) });
  }

  /** The face that is meant, if that is known. Of two faces of about the same size, only the user can say which. */
  get chosen() {
    if (this.clicked)
      return this.faces.find(({ box }) => hasCentreOf(box, this.clicked) && hasCentreOf(this.clicked, box));
    const [first, second] = this.faces.map(({ box: { width, height } }) => width * height);
    return second >= first / 2 ? undefined : this.faces[0];
  }

  /** Draws the photo with its paint. The pen's transform must lead from the photo's pixels. */
  draw(pen) {
    pen.drawImage(this.bitmap, 0, 0);
    for (const { points, width, colour } of this.strokes) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round", lineJoin: "round" });
      pen.beginPath();
      // A line of no length would not be drawn.
      pen.moveTo(points[0][0] + 0.01, points[0][1]);
      for (const point of points) pen.lineTo(...point);
      pen.stroke();
    }
  }

  /** Changes the strokes, and tells everything that shows the photo. */
  paint(change) {
    change(this.strokes);
    this.dispatchEvent(new Event("paint"));
  }

  /** Returns the file to send, which always shows what the user sees. */
  async blob() {
    return this.strokes.length ? this.#cut(0, 0, this.bitmap.width, this.bitmap.height) : this.file;
  }

  /** Returns a file that has this face exactly in its middle. */
  around({ box }) {
    const side = Math.round(SURROUNDINGS * Math.max(box.width, box.height));
    return this.#cut(box.x + (box.width - side) / 2, box.y + (box.height - side) / 2, side, side);
  }

  #cut(x, y, width, height) {
    const canvas = el("canvas", { width, height });
    const pen = canvas.getContext("2d");
    pen.fillStyle = "#808080";
    pen.fillRect(0, 0, width, height);
    pen.translate(-Math.round(x), -Math.round(y));
    this.draw(pen);
    return blobOf(canvas);
  }
}
