// Follows the stream of events. The browser's EventSource cannot send a key, so this reads the stream itself.

import { pause } from "./address.js";
import { send } from "./api.js";
import { Problem } from "./problems.js";

const RETRY_MILLISECONDS = 2000;
// The service sends something every 10 seconds. After a longer silence, the connection is taken as lost.
const SILENCE_MILLISECONDS = 35_000;
const SHARED_STREAM_MILLISECONDS = 500;
const OTHER_TAB_MILLISECONDS = 10_000; // Another tab counts as open for this long after it was heard from.

/** Yields each message of a stream of server-sent events, as an object of its fields. */
async function* messages(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MILLISECONDS);
    const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks)
      yield Object.fromEntries([...block.matchAll(/(?:^|\n)(\w+): ([^\n]*)/g)].map((found) => found.slice(1)));
  }
}

/**
 * A browser opens at most six connections to a server, for all of its tabs together. So while other tabs follow
 * the events too, each keeps its stream only briefly, and then resumes it after a pause.
 * Returns `share(release)`, to be called when a stream has opened. It calls `release` when the stream should close.
 */
function tabSharing(signal) {
  const tabs = new BroadcastChannel("events");
  signal.addEventListener("abort", () => tabs.close());
  let [lastHeard, releaseSoon] = [-Infinity, () => {}];
  tabs.onmessage = () => {
    lastHeard = performance.now();
    releaseSoon();
  };
  return (release) => {
    releaseSoon = () => setTimeout(release, SHARED_STREAM_MILLISECONDS);
    if (performance.now() - lastHeard < OTHER_TAB_MILLISECONDS) releaseSoon();
    tabs.postMessage("opened");
  };
}

/**
 * Calls `onEvent` for each decision until the signal fires. It reconnects by itself, and misses no event.
 * `onOpen` is called at the start and after a loss. `onLost` gets the reason if a connection was refused.
 */
export async function followEvents(filter, { onEvent, onOpen, onLost }, signal) {
  const share = tabSharing(signal);
  let [position, isOpen] = [undefined, false];
  while (!signal.aborted) {
    const released = new AbortController();
    let refusal = null;
    try {
      const fields = { ...filter, last_event_id: position };
      const reply = await send("GET", "events", fields, AbortSignal.any([signal, released.signal]));
      position ??= reply.headers.get("X-Last-Event-ID");
      share(() => released.abort());
      if (!isOpen) onOpen();
      for await (const { id, event, data } of messages(reply)) {
        if (event || !data) continue;
        position = id;
        onEvent(JSON.parse(data));
      }
    } catch (error) {
      if (error.code === "events_expired") position = undefined;
      else if (error instanceof Problem) refusal = error;
    }
    if (signal.aborted) return;
    isOpen = released.signal.aborted;
    if (!isOpen) onLost(refusal);
    await pause(RETRY_MILLISECONDS, signal);
  }
}
