// Draws one side of an explanation: the part of an image that contains its nodes.

import { el } from "../ui/dom.js";

export const SIDE = 490;

export class Panel {
  canvas = el("canvas", { width: SIDE, height: SIDE, role: "img" });

  frame(nodes) {
    const [xs, ys] = ["x", "y"].map((axis) => nodes.map((node) => node[axis]));
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const span = 1.7 * Math.max(right - left, bottom - top);
    this.view = { x: (left + right - span) / 2, y: (top + bottom - span) / 2, zoom: SIDE / span };
  }

  toPanel({ x, y, radius }) {
    const { view } = this;
    return { x: (x + 0.5 - view.x) * view.zoom, y: (y + 0.5 - view.y) * view.zoom, radius: radius * view.zoom };
  }

  toImage(x, y) {
    return [x / this.view.zoom + this.view.x, y / this.view.zoom + this.view.y];
  }

  /** Lets `drawImage(pen)` draw in the image's pixels. Without it, an outline is drawn. */
  draw(drawImage, modality) {
    const pen = this.canvas.getContext("2d");
    pen.reset();
    if (drawImage) {
      const { x, y, zoom } = this.view;
      pen.setTransform(zoom, 0, 0, zoom, -x * zoom, -y * zoom);
      drawImage(pen);
      return;
    }
    Object.assign(pen, { strokeStyle: "#8b9794", lineWidth: 3 });
    const ovals =
      modality === "iris"
        ? [
            [0.5, 0.5, 0.33, 0.33],
            [0.5, 0.5, 0.1, 0.1],
          ]
        : [
            [0.5, 0.47, 0.33, 0.42],
            [0.37, 0.41, 0.06, 0.025],
            [0.63, 0.41, 0.06, 0.025],
            [0.5, 0.71, 0.11, 0.02],
          ];
    for (const oval of ovals) {
      pen.beginPath();
      pen.ellipse(...oval.map((share) => share * SIDE), 0, 0, 2 * Math.PI);
      pen.stroke();
    }
  }
}
