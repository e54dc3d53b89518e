// The Live page's list of attempts, newest first.

import { go } from "../core/address.js";
import { clock } from "../core/words.js";
import { button } from "../ui/controls.js";
import { el } from "../ui/dom.js";
import { attemptRow } from "./attempts.js";

export const FEED_ROWS = 50;
const AIMING_MILLISECONDS = 1500;

/** Returns what can change about an attempt: its person may be erased, its snapshot may expire, and midnight may pass. */
const lookOf = ({ subject_id, claimed_subject_id, erased, snapshot, at }) =>
  JSON.stringify([subject_id ?? null, claimed_subject_id ?? null, Boolean(erased), snapshot, clock(at)]);

function rowOf(event) {
  const { decision_id, at } = event;
  const about = `the attempt at ${clock(at)}`;
  const review = button("Review", () => go("audit", { decision_id }), { about, className: "quiet" });
  return Object.assign(attemptRow(event, { buttons: [review] }), { look: lookOf(event) });
}

/** Returns the list. `placeholder` is hidden at the first attempt. */
export function attemptFeed(placeholder) {
  const node = el("ul", { className: "rows feed", ariaLabel: "Attempts" });
  const shown = ({ decision_id }) => [...node.children].find((row) => row.event.decision_id === decision_id);
  let waiting = [];
  let aiming = null;

  function add(event) {
    if (aiming) return void (waiting = [...waiting, event].slice(-FEED_ROWS));
    if (shown(event)) return;
    const older = [...node.children].find((row) => new Date(row.event.at) <= new Date(event.at));
    node.insertBefore(rowOf(event), older ?? null);
    node.children[FEED_ROWS]?.remove();
    placeholder.hidden = true;
  }

  // A new row would push somebody else's name under the pointer. So it waits until the pointer has come to rest.
  node.onpointermove = node.onpointerdown = () => {
    clearTimeout(aiming);
    aiming = setTimeout(() => {
      aiming = null;
      waiting.splice(0).forEach(add);
    }, AIMING_MILLISECONDS);
  };

  /** Takes attempts as the audit trail has them now. It adds the missing ones, and corrects the others. */
  function reconcile(events) {
    for (const event of events.toReversed()) {
      const row = shown(event);
      if (!row) add(event);
      else if (row.look !== lookOf(event)) row.replaceWith(rowOf(event));
    }
  }
  return Object.assign(node, { add, reconcile });
}
