// On a person's page: their attempts, and the refusals that may have been theirs.

import { link } from "../core/address.js";
import { call } from "../core/api.js";
import { card } from "../ui/controls.js";
import { box, el, faint, fill } from "../ui/dom.js";
import { attemptRow, eventOf, recentAttempts } from "./attempts.js";
import { corrections } from "./corrections.js";

const SHOWN = 8;

/** Returns both cards. `changed()` must show the person's photos again. */
export async function attemptHistory({ gallery, subject_id }, changed) {
  const node = box("stack");
  const row = (event) =>
    attemptRow(event, { named: false, buttons: corrections(event, () => Promise.all([changed(), load()])) });
  const list = (name, events) =>
    events.length ? el("ul", { className: "rows", ariaLabel: name }, events.map(row)) : faint("There are none.");
  const auditLink = (words, more) => el("a", { href: link("audit", { gallery, subject_id, ...more }) }, words);

  async function load() {
    const [own, closest] = await Promise.all([
      recentAttempts({ gallery, subject_id }, SHOWN),
      call("GET", "audit", { gallery, closest: subject_id, limit: SHOWN }),
    ]);
    fill(
      node,
      card("Recent attempts", list("Recent attempts", own), auditLink("See all of their entries in the audit trail")),
      card(
        "Unconfirmed refusals",
        faint(
          "Nobody was recognised in these attempts, and this person came closest. It may have been somebody else. ",
          "An attempt that looks like nobody, or that is not live, is not filed under anybody. ",
          "One with an unusable picture is not recorded.",
        ),
        list("Unconfirmed refusals", closest.entries.map(eventOf)),
        closest.next_cursor && auditLink("See all unconfirmed refusals", { unconfirmed: "on" }),
        el("a", { href: link("audit", { gallery, reason: "no_match" }) }, "See everybody who was not recognised"),
        el("a", { href: link("audit", { gallery, reason: "not_live" }) }, "See everybody who did not look live"),
      ),
    );
  }
  await load();
  return node;
}
