// Buttons, fields, forms and cards.

import { Problem } from "../core/problems.js";
import { turns } from "../core/turns.js";
import { attempt } from "./attempt.js";
import { box, el, faint, newId } from "./dom.js";
import { icon } from "./icons.js";

/** Returns a button that runs `work`. `about` names what it acts on, for screen readers and for the focus. */
export function button(label, work, { icon: picture, about, ...properties } = {}) {
  const defaults = { type: "button", ariaLabel: about && `${label} ${about}`, "data-focus": `${label} ${about}` };
  const node = el("button", { ...defaults, ...properties }, picture && icon(picture), el("span", {}, label));
  node.onclick = () => attempt(node, work);
  return node;
}

export const input = (name, properties) => el("input", { name, autocomplete: "off", ...properties });

/** Returns a select. `options` is a list of [value, text]. */
export function select(name, options, value, properties) {
  const items = options.map(([each, text]) => el("option", { value: each, defaultSelected: each === value }, text));
  return el("select", { name, ...properties }, items);
}

/** Returns a control under its label. `beside` is put next to the control. */
export function field(label, control, hint, ...beside) {
  control.id = newId();
  const help = hint && el("small", { id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return box(
    "field",
    el("label", { htmlFor: control.id }, label),
    beside.length ? box("joined", control, beside) : control,
    help,
  );
}

/** Returns a checkbox or a radio button, with its label and an explanation. */
export function option(type, label, hint, properties) {
  const [name, help] = [el("span", { id: newId() }, label), hint && el("small", { id: newId() }, hint)];
  const control = el("input", { type, "aria-labelledby": name.id, "aria-describedby": help?.id, ...properties });
  return el("label", { className: "option" }, control, name, help);
}

export const group = (legend, className, ...children) =>
  el("fieldset", { "data-label": legend }, el("legend", {}, legend), box(className, children));

/** Returns radio buttons. `options` is a list of [value, label, explanation]. */
export function radios(legend, name, options, chosen, className = "tiles") {
  const radio = ([value, label, hint]) =>
    option("radio", label, hint, { name, value, required: true, defaultChecked: value === chosen });
  return group(legend, className, options.map(radio));
}

/** Throws a problem about the form's first control that is empty or malformed. */
function check(form) {
  for (const control of form.querySelectorAll("input:enabled, select:enabled")) {
    const { valid, valueMissing, patternMismatch, badInput } = control.validity;
    if (control.type === "radio" && valueMissing) {
      throw Object.assign(new Problem("Choose one."), { control: control.closest("fieldset") });
    }
    const blank = control.required && !badInput && !control.value.trim();
    if (valid && !blank) continue;
    const message = blank ? "Fill this in." : patternMismatch ? control.title : control.validationMessage;
    throw Object.assign(new Problem(message), { control });
  }
}

function formOf(className, children, work, again) {
  const node = el("form", { className, noValidate: true }, children);
  function checkAndWork() {
    check(node);
    return work(new FormData(node));
  }
  node.onsubmit = (event) => {
    event.preventDefault();
    attempt(node, checkAndWork, again);
  };
  return node;
}

/** Returns a form. When it is submitted and its controls are valid, `work` is called with its FormData. */
export const form = (className, work, ...children) => formOf(className, children, work, false);

/**
 * Returns a form that only asks, such as a search. A new question takes the place of one that still waits.
 * `work(values, fresh)` must wrap what it waits for in `fresh`, which `turns` describes.
 */
export function questionForm(className, work, ...children) {
  const nextTurn = turns();
  return formOf(className, children, (values) => work(values, nextTurn()), true);
}

export const submit = (label, className = "main") => el("button", { className, "data-focus": label }, label);
export const actions = (...buttons) => box("actions", buttons);
export const card = (title, ...children) =>
  el("section", { className: "card" }, title && el("h2", {}, title), children);

/** Returns the top of a page: its title, a sentence about it, and its main controls. */
export const heading = (title, sentence, ...controls) =>
  box("heading", box("titles", el("h1", { tabIndex: -1 }, title), sentence && faint(sentence)), box("row", controls));

export const empty = (picture, ...words) => box("empty", icon(picture), el("p", {}, words));
export const note = (tone, ...words) => box(`note ${tone}`, icon(tone), el("p", {}, words));
