// A list that loads one page at a time.

import { clearProblem, showProblem } from "./attempt.js";
import { button } from "./controls.js";
import { box, el, fill } from "./dom.js";

/**
 * `fetchPage(cursor)` must return `{rows, cursor}`, and `whenEmpty()` what to show instead of no rows.
 * The list's `load()` starts again from the first page.
 */
export function pagedList(name, fetchPage, whenEmpty) {
  const rows = el("ul", { className: "rows", ariaLabel: name });
  const nothing = el("div", { role: "status" });
  let next;
  let latest = 0;

  async function add(cursor) {
    const turn = ++latest;
    const page = await fetchPage(cursor);
    if (turn !== latest) return; // The user has searched for something else since.
    if (!cursor) fill(rows);
    rows.inert = false;
    rows.append(...page.rows);
    next = page.cursor;
    more.hidden = !next;
    fill(nothing, !rows.children.length && whenEmpty());
  }

  const more = button("Show more", () => add(next), { hidden: true });
  const node = el("section", { className: "card flush" }, rows, nothing, box("more", more));
  async function load() {
    clearProblem(node);
    // The old rows are about to be replaced, so a click could land on somebody else.
    rows.inert = more.hidden = true;
    const turn = latest + 1;
    await add().catch((error) => {
      if (turn !== latest) return;
      // The old rows would look like the answer to the new search.
      for (const part of [rows, nothing]) fill(part);
      showProblem(node, error);
    });
  }
  return Object.assign(node, { load });
}
