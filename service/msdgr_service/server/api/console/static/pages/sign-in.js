import { Problem } from "../core/problems.js";
import { session } from "../core/session.js";
import { actions, field, form, input, submit } from "../ui/controls.js";
import { box, el, faint } from "../ui/dom.js";

/** `message` says why the user has to sign in again. */
export function signInPage(signIn, message) {
  async function enter(values) {
    const secret = values.get("key").trim();
    if (!/^[ -~]+$/.test(secret)) throw new Problem("That is not a key. Paste it again.", { field: "key" });
    await signIn(secret).catch((error) => {
      session.end();
      throw error;
    });
  }
  const key = field(
    "API key",
    input("key", { type: "password", required: true }),
    "Ask an administrator for one. The service prints the first key when it first starts.",
  );
  return box(
    "sign-in",
    el("img", { src: "console/icon.svg", alt: "", width: 52, height: 52 }),
    el("h1", {}, "Sign in to msdgr"),
    faint("Face and iris matching for doors and gates"),
    form(
      "card",
      enter,
      key,
      message && el("p", { role: "alert", className: "problem" }, message),
      actions(submit("Sign in")),
    ),
  );
}
