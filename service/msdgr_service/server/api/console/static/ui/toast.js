// Confirms an action with a short message, which screen readers read out too.

import { box, el, fill } from "./dom.js";
import { icon } from "./icons.js";

const MILLISECONDS = 8000;
const place = document.querySelector(".toasts");
let timer;

export const clearToast = () => fill(place);

export function toast(...words) {
  fill(place, box("toast", icon("good"), el("p", {}, words)));
  clearTimeout(timer);
  timer = setTimeout(clearToast, MILLISECONDS);
}
