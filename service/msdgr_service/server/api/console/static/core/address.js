// The address holds the page and its settings, as in `#people?q=ann`. So reload, Back and links all work.

let visit = new AbortController();

/** Returns a signal that fires when the user leaves the present page. Cameras, streams and timers stop on it. */
export const leaving = () => visit.signal;

/** Ends the visit to the present page, and returns the signal of the next one. */
export function endVisit() {
  visit.abort();
  visit = new AbortController();
  return visit.signal;
}

/** Waits for some milliseconds, or until the signal fires. */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const done = () => {
      signal.removeEventListener("abort", done);
      resolve();
    };
    signal.addEventListener("abort", done);
    setTimeout(done, milliseconds);
  });
}

export function here() {
  const [page, ...query] = location.hash.slice(1).split("?");
  return { page, params: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

export function link(page, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#${page}${query && "?"}${query}`;
}

export const go = (page, params) => (location.hash = link(page, params));
export const replaceAddress = (page, params) => history.replaceState(null, "", link(page, params));

/** Writes the present page's settings into the address. Unless `replace` is true, Back returns to the old ones. */
export function remember(params, replace = false) {
  const address = link(here().page, params);
  if (address !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", address);
}
