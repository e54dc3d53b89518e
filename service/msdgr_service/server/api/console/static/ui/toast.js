// Confirms an action with a short message, which screen readers read out too.

import { box, el, fill } from "./dom.js";
import { icon } from "./icons.js";

const MILLISECONDS = 8000;
const FADE_MILLISECONDS = 500;
const place = document.querySelector(".toasts");
let timer;

export const clearToast = () => fill(place);

function clearAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(clearToast, milliseconds);
}

function show(tone, words) {
  const node = box(`toast ${tone}`, icon(tone), el("p", {}, words));
  // A tapped toast stays for a moment, so that a second tap does not press the button under it.
  node.onclick = () => {
    node.classList.add("fading");
    clearAfter(FADE_MILLISECONDS);
  };
  fill(place, node);
  clearAfter(MILLISECONDS);
}

export const toast = (...words) => show("good", words);
export const warningToast = (...words) => show("warn", words);
