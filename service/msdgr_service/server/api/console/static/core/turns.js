// Drops answers that nobody waits for any more.

import { dropped } from "./problems.js";

/**
 * Returns `nextTurn()`, which starts a turn and ends the one before. It returns `fresh`: `await fresh(promise)` gives
 * the promise's result while the turn lasts. After that it throws a problem that is never shown, so the old work stops.
 */
export function turns() {
  let latest;
  return () => {
    const fresh = (promise) =>
      Promise.resolve(promise).finally(() => {
        if (fresh !== latest) throw dropped();
      });
    return (latest = fresh);
  };
}
