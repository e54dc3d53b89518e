// Follows the stream of events. The browser's EventSource cannot send a key, so this reads the stream itself.

import { pause } from "./address.js";
import { send } from "./api.js";
import { Problem } from "./problems.js";

const RETRY_MILLISECONDS = 2000;
// The service sends something every 10 seconds. After a longer silence, the connection is taken as lost.
const SILENCE_MILLISECONDS = 35_000;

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
 * Calls `onEvent` for each decision until the signal fires. It reconnects by itself, and misses no event.
 * `onLost` gets the reason if a connection was refused.
 */
export async function followEvents(filter, { onEvent, onOpen, onLost }, signal) {
  let position;
  while (!signal.aborted) {
    let refusal = null;
    try {
      const reply = await send("GET", "events", { ...filter, last_event_id: position }, signal);
      position ??= reply.headers.get("X-Last-Event-ID");
      onOpen();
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
    onLost(refusal);
    await pause(RETRY_MILLISECONDS, signal);
  }
}
