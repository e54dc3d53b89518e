// A text field for a person's name, which suggests the stored names that contain what is typed.

import { namesFound } from "../core/lookups.js";
import { turns } from "../core/turns.js";
import { tidy } from "../core/words.js";
import { field, input } from "../ui/controls.js";
import { el, fill, newId } from "../ui/dom.js";

const TYPING_MILLISECONDS = 250;
const SUGGESTIONS = 10;

/** `galleries()` must return the names of the galleries to search. The field's `control` is its input. */
export function nameField(label, galleries, properties) {
  const [options, nextTurn] = [el("datalist", { id: newId() }), turns()];
  const control = input("subject_id", { list: options.id, maxLength: 256, ...properties });
  let timer;
  async function suggest() {
    const text = tidy(control.value);
    const names = await nextTurn()(text ? namesFound(galleries(), text) : []);
    fill(
      options,
      names.slice(0, SUGGESTIONS).map((value) => el("option", { value })),
    );
  }
  control.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => suggest().catch(() => {}), TYPING_MILLISECONDS); // The field works without them.
  });
  const node = field(label, control);
  node.append(options);
  return Object.assign(node, { control });
}
