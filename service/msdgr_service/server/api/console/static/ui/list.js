// A list that loads one page at a time.

import { turns } from "../core/turns.js";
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
  const nextTurn = turns();
  let next;

  async function add(cursor) {
    const page = await nextTurn()(fetchPage(cursor));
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
    await add().catch((error) => {
      if (error.code === "dropped") return;
      // The old rows would look like the answer to the new search.
      for (const part of [rows, nothing]) fill(part);
      showProblem(node, error);
    });
  }
  return Object.assign(node, { load });
}
