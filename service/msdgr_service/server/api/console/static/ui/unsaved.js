// Asks before what the user has entered is thrown away. A form takes part by having a method `hasUnsaved()`.

import { ask } from "./dialog.js";
import { el } from "./dom.js";

// A form that is being sent needs no question.
export const hasUnsaved = () => [...document.forms].some((form) => !form.ariaBusy && form.hasUnsaved?.());

/** Returns whether the user agrees to leave. If so, the forms no longer count as unsaved. */
export async function agreesToDiscard() {
  const agreed = await ask({
    title: "Leave without saving?",
    body: el("p", {}, "What you have entered on this page is not saved yet."),
    cancel: "Stay here",
    action: "Discard it",
    danger: true,
  });
  if (agreed) forgetUnsaved();
  return agreed;
}

export function forgetUnsaved() {
  for (const form of document.forms) form.hasUnsaved = null;
}

addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
