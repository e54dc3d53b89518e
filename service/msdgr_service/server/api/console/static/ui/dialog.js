// Dialogs. The browser keeps the focus inside an open one, and gives it back afterwards.

import { leaving } from "../core/address.js";
import { Problem } from "../core/problems.js";
import { actions, button, field, form, input, submit } from "./controls.js";
import { el, newId } from "./dom.js";

/**
 * Asks the user, and runs `work(formData)` if they agree. If that fails, the dialog stays open and shows why.
 * Returns whether the work was done. With `mustType`, the user has to type that text first.
 */
export function ask({ title, body, action, work = () => {}, danger, mustType, cancel = "Cancel", wide }) {
  const head = el("h2", { id: newId() }, title);
  const dialog = el("dialog", { "aria-labelledby": head.id, className: wide ? "wide" : "" });
  const proof = mustType && field(`To confirm, type ${mustType}`, input("proof", { required: true }));
  async function agree(values) {
    if (mustType && values.get("proof").trim() !== mustType.trim())
      throw new Problem("The text differs.", { field: "proof" });
    await work(values);
    dialog.close("done");
  }
  // While the work runs, closing would hide its result.
  const close = cancel && button(cancel, () => content.ariaBusy || dialog.close(), { autofocus: danger && !mustType });
  const content = form(
    "stack",
    agree,
    head,
    body,
    proof,
    actions(close, submit(action, danger ? "main danger" : "main")),
  );
  dialog.oncancel = (event) => void ((content.ariaBusy || !cancel) && event.preventDefault());
  dialog.append(content);
  document.body.append(dialog);
  dialog.showModal();
  leaving().addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}
