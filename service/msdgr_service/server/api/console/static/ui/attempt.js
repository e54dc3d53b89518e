// Runs what the user asked for: only once at a time, with its error beside the control, and without losing the focus.

import { session } from "../core/session.js";
import { el } from "./dom.js";
import { warningToast } from "./toast.js";

const placeOf = (origin) => origin.closest("form, li, .card, main");

export function clearProblem(origin) {
  const place = placeOf(origin);
  place?.querySelector(":scope > .problem")?.remove();
  for (const control of place?.querySelectorAll("[aria-invalid]") ?? []) control.ariaInvalid = null;
}

/**
 * Shows an error near `origin`, or in a toast if that has left the screen and the user is still signed in.
 * If the error is about a control, the message starts with that control's label.
 */
export function showProblem(origin, error) {
  const place = placeOf(origin);
  if (error.code === "dropped") return;
  if (!place?.isConnected) return session.key && warningToast(error.message);
  clearProblem(origin);
  const control =
    error.control ?? (error.field && place.querySelector(`[name="${error.field}"], [data-field="${error.field}"]`));
  const label = control && (control.dataset.label ?? control.labels?.[0]?.textContent ?? control.ariaLabel);
  const position = error.field === "image" && error.position ? ` ${error.position}` : "";
  const alert = el("p", { role: "alert", className: "problem" }, label && `${label}${position}: `, error.message);
  place.insertBefore(alert, place.querySelector(":scope > .actions"));
  if (control?.matches("input, select")) {
    control.closest("details")?.setAttribute("open", "");
    control.ariaInvalid = true;
    control.focus();
  }
  alert.scrollIntoView({ block: "nearest" });
}

/** If the focused control has gone, moves the focus to the one that replaced it, or else to the nearest heading. */
function restoreFocus(key, ancestors) {
  const active = document.activeElement;
  if (active !== document.body && active.checkVisibility()) return;
  const twin = key && [...document.querySelectorAll("[data-focus]")].find((node) => node.dataset.focus === key);
  const headings = ancestors.filter((node) => node.isConnected).map((node) => node.querySelector("h1, h2"));
  const target = [twin, ...headings].find((node) => node?.checkVisibility());
  if (target?.matches("h1, h2")) target.tabIndex = -1;
  target?.focus({ preventScroll: true });
}

/** Runs `work`, and shows on `origin` that it is running. Another attempt meanwhile is ignored, unless `again` is true. */
export async function attempt(origin, work, again = false) {
  if (origin.ariaBusy && !again) return;
  const mine = (origin.latestAttempt = Symbol());
  const ancestors = [];
  for (let node = origin; node; node = node.parentElement) ancestors.push(node);
  const key = document.activeElement.dataset.focus;
  clearProblem(origin);
  // A disabled control would lose the focus.
  origin.ariaBusy = true;
  try {
    await work();
  } catch (error) {
    showProblem(origin, error);
  } finally {
    if (origin.latestAttempt === mine) origin.ariaBusy = null;
    restoreFocus(key, ancestors);
  }
}

// The second click of a double click lands on whatever the first one put there. So only the first counts.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not([data-repeats]), a")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
