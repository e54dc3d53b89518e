// Fields that several pages share. Each has a `read()` that returns its value as the API takes it.

import { Problem } from "../core/problems.js";
import { session } from "../core/session.js";
import { textOf, tidy } from "../core/words.js";
import { button, field, group, input, option, select } from "./controls.js";
import { box, el } from "./dom.js";

export const GALLERY_NAME = {
  required: true,
  pattern: "\\s*[A-Za-z0-9_\\-]{1,64}\\s*",
  title: "Use up to 64 letters from A to Z, digits, hyphens or underscores, without spaces.",
};

/** Returns a list of the galleries, or a text field if the key knows of none. */
export function galleryField(known, wanted) {
  const names = known.map(({ gallery }) => gallery);
  const choices = names.length ? names : session.key.galleries;
  const usual =
    choices.find((name) => name === session.gallery) ?? (choices.includes("default") ? "default" : choices[0]);
  // A gallery that the address names is shown even if it is gone, so that nobody works in another one by mistake.
  const control = choices.length
    ? select(
        "gallery",
        [...new Set([...choices, wanted ?? usual])].map((name) => [name, name]),
        wanted ?? usual,
      )
    : input("gallery", { ...GALLERY_NAME, defaultValue: wanted ?? session.gallery ?? "default" });
  const read = () => control.value.trim();
  control.addEventListener("change", () => (session.gallery = read()));
  return Object.assign(field("Gallery", control), { read });
}

export const modalityField = (value) =>
  field(
    "The photo shows",
    select(
      "modality",
      [
        ["face", "A face"],
        ["iris", "An iris (near-infrared)"],
      ],
      value,
    ),
  );

/** Returns a select for filtering a list. Its first option, `all`, turns the filter off. */
export function filterField(label, name, all, options, value) {
  const known = !value || options.some(([each]) => each === value);
  return field(label, select(name, [["", all], ...options, ...(known ? [] : [[value, value]])], value));
}

/** Returns a checkbox for each name. With `adding`, which is a field's label, the user can add another. */
export function namesField(legend, name, known, chosen, { hint, adding } = {}) {
  const tick = (value, checked) => option("checkbox", value, null, { value, checked });
  const ticks = box(
    "chips",
    [...new Set([...known, ...chosen])].map((each) => tick(each, chosen.includes(each))),
  );
  const fresh = el("input", { ariaLabel: adding, placeholder: adding, autocomplete: "off", maxLength: 64 });
  function add() {
    for (const value of fresh.value.split(/[,;]/).map(tidy).filter(Boolean)) {
      // A name in another letter case is the same name. Only if both spellings are in use do they stay apart.
      const alike = [...ticks.querySelectorAll("input")].filter(
        (each) => each.value.toLowerCase() === value.toLowerCase(),
      );
      const twin = alike.find((each) => each.value === value) ?? alike[0];
      if (twin) twin.checked = true;
      else ticks.append(tick(value, true));
    }
    fresh.value = "";
  }
  fresh.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    add();
  };
  const adder = adding && box("joined", fresh, button("Add", add, { about: adding.toLowerCase() }));
  const node = group(legend, "stack tight", hint && el("small", {}, hint), ticks, adder);
  node.dataset.field = name;
  function read() {
    add(); // A name that was typed, but not yet added, counts too.
    return [...ticks.querySelectorAll(":checked")].map(({ value }) => value);
  }
  return Object.assign(node, { read });
}

/** Returns the day and the minute of a time, in the browser's time zone. */
function localParts(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).split("T");
}

/** Returns a day that can be cleared. With `timed`, a time of day may be added. `read()` gives null if it is empty. */
export function dayField(label, name, value, { timed, hint, firstYear = 1900 } = {}) {
  const [firstDay, firstTime = ""] = !value ? [""] : value.length === 10 ? [value] : localParts(value);
  const day = input(name, { type: "date", value: firstDay, max: "9999-12-31" });
  const time = el("input", { type: "time", value: firstTime, ariaLabel: `Time on the ${label.toLowerCase()}` });
  const clear = button("Clear", () => (day.value = time.value = ""), {
    about: label.toLowerCase(),
    className: "quiet",
  });
  function read() {
    if (day.value === firstDay && time.value === firstTime) return value ?? null;
    // A date field takes the digits 28 as the year 0028.
    const year = parseInt(day.value);
    if (year < firstYear)
      throw new Problem(`The year ${year} is too early. Write all four digits of the year.`, { field: name });
    if (time.value && !day.value) throw new Problem("Choose a day for this time, or press Clear.", { field: name });
    return time.value ? new Date(`${day.value}T${time.value}`).toISOString() : day.value || null;
  }
  return Object.assign(field(label, day, hint, timed && time, clear), { read });
}

/** Returns the rows of a person's metadata. A value that is not text keeps its type unless it is changed. */
export function notesField(metadata) {
  const rows = box("stack tight");
  function add(name = "", value = "") {
    const [key, text] = [
      ["Kind of note", name],
      ["Note", textOf(value).replace(/[\r\n]+/g, " ")],
    ].map(([label, shown]) => el("input", { ariaLabel: label, placeholder: label, value: shown, autocomplete: "off" }));
    // A text field has no line breaks, so changes are measured against what it showed at first.
    const first = [key.value, text.value];
    function removeRow() {
      row.remove();
      adder.focus();
    }
    const remove = button("Remove", removeRow, { about: `note ${name}`, icon: "bad", className: "quiet bare" });
    const row = box("joined", key, text, remove);
    row.read = () => [
      key.value === first[0] ? name : tidy(key.value),
      text.value === first[1] ? value : text.value.trim(),
    ];
    rows.append(row);
    return key;
  }
  for (const entry of Object.entries(metadata)) add(...entry);
  const adder = button("Add a note", () => add().focus(), { icon: "add", className: "quiet", "data-repeats": true });
  function read() {
    const entries = [...rows.children].map((row) => row.read()).filter(([key, value]) => key || value !== "");
    const problem = (message) => new Problem(message, { field: "metadata" });
    if (entries.some(([key]) => !key && !Object.hasOwn(metadata, key)))
      throw problem("Say what kind each note is, such as Department.");
    if (new Set(entries.map(([key]) => key)).size < entries.length)
      throw problem("Two notes are of the same kind. Rename one.");
    return Object.fromEntries(entries);
  }
  const node = group("Notes", "stack tight", rows, box("row", adder));
  node.dataset.field = "metadata";
  return Object.assign(node, { read });
}
