// What happens at the doors now: each attempt, the day's counts, and the cameras.

import { recentAttempts } from "../activity/attempts.js";
import { FEED_ROWS, attemptFeed } from "../activity/feed.js";
import { stateKey, thresholdsOf } from "../activity/thresholds.js";
import { leaving, link, pause } from "../core/address.js";
import { call, path } from "../core/api.js";
import { followEvents } from "../core/events.js";
import { may } from "../core/session.js";
import { clock, counted, listed, when } from "../core/words.js";
import { button, card, empty, heading, note } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { badge, box, el, faint, fill } from "../ui/dom.js";
import { toast } from "../ui/toast.js";

const TICK_MILLISECONDS = 1000;
const TICKS_BETWEEN_READS = 15; // while no event arrives
const TICKS_BETWEEN_RETRIES = 3;
const TICKS_BETWEEN_CORRECTIONS = 60;
const PATIENCE_MILLISECONDS = 20_000;

/** Returns a place for a warning. It changes only with its words, so a screen reader reads each warning once. */
function notice() {
  const node = el("div", { role: "status", className: "alarm" });
  node.say = (tone, words) => node.textContent === words || fill(node, words && note(tone, words));
  return node;
}

function tiles({ since, total: decisions, reasons: { matched = 0, no_match = 0, not_live = 0, compared = 0 } }) {
  const total = decisions - compared;
  // The service counts from its own midnight, which may not be the user's.
  const isToday = new Date(since).getTime() === new Date().setHours(0, 0, 0, 0);
  const tile = (label, count, tone) =>
    box(`card count ${count ? tone : ""}`, el("dt", {}, label), el("dd", {}, count.toLocaleString()));
  return [
    tile(isToday ? "Attempts today" : `Attempts since ${when(since)}`, total, ""),
    tile("Matched", matched, "good"),
    tile("Not recognised", no_match, "bad"),
    tile("Refused", total - matched - no_match - not_live, "warn"),
    tile("Not live", not_live, "bad"),
  ];
}

function stateOf({ unknown, silent, heartbeats }) {
  if (unknown) return { label: "Unknown" };
  if (silent) return { label: "Silent", tone: "bad" };
  return heartbeats ? { label: "Online", tone: "good" } : { label: "Not monitored" };
}

function cameraRow(info, changed) {
  const { camera, gallery, last_seen, silent } = info;
  async function forget() {
    const body = el(
      "p",
      {},
      "Do this for a camera that was taken down. If it is heard from again, it comes back, and learns its liveness threshold anew.",
    );
    const work = () => call("DELETE", path`galleries/${gallery}/cameras/${camera}`);
    if (!(await ask({ title: `Forget ${camera}?`, body, action: "Forget", work }))) return;
    toast(`${camera} is no longer listed.`);
    await changed();
  }
  const name = el(
    "a",
    { href: link("audit", { camera, gallery }), "data-focus": `camera ${gallery} ${camera}` },
    camera,
  );
  const forgetter = silent && may("admin") && button("Forget", forget, { about: camera, className: "quiet" });
  return el(
    "li",
    {},
    box("words", name, el("small", {}, `Last heard ${clock(last_seen)}`), thresholdsOf(info, changed)),
    box("outcome", badge(stateOf(info)), forgetter),
  );
}

/** Returns the list of cameras, and its alarm. `changed()` must read the cameras again. */
function cameraList(changed) {
  const [node, alarm] = [box("stack"), notice()];
  let [known, lastStates] = [[], ""];

  /** Without `found`, the service did not answer, so nobody can tell which cameras are online. */
  function show(found) {
    known = found ?? known.map((each) => ({ ...each, unknown: true }));
    const silent = known.filter((each) => each.silent && !each.unknown).map(({ camera }) => camera);
    const subject = counted(silent.length, "camera has", "cameras have");
    alarm.say("warn", silent.length ? `${subject} gone silent: ${listed(silent)}.` : "");
    // Drawing the list again would take the focus from the user, who may be about to press one of its buttons.
    const inUse = node.contains(document.activeElement) || document.querySelector("dialog");
    const states = JSON.stringify(
      known.map(({ camera, silent, unknown, liveness }) => [camera, silent, unknown, liveness.map(stateKey)]),
    );
    if (inUse && known.length && states === lastStates) return;
    lastStates = states;
    const rows = known.toSorted((a, b) => b.silent - a.silent).map((each) => cameraRow(each, changed));
    const none = faint(found ? "No camera has been heard from yet." : "The cameras could not be read.");
    fill(node, rows.length ? el("ul", { className: "rows" }, rows) : none);
  }
  return Object.assign(node, { alarm, show });
}

export async function livePage() {
  const signal = leaving();
  const [connection, trouble] = [el("div", { role: "status" }), notice()];
  const [counts, cameras] = [el("dl", { className: "counts" }), cameraList(readTotals)];
  const nothing = empty("live", "Attempts at the doors appear here as they happen.");
  const feed = attemptFeed(nothing);
  const problems = { stream: null, totals: null, attempts: null };
  const patience = () => AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MILLISECONDS)]);
  let [stale, hasGap] = [false, false];

  const showConnection = (label, tone) =>
    connection.textContent === label || fill(connection, badge({ label, tone: `${tone} dotted` }));

  function report(part, problem) {
    problems[part] = problem;
    const cause = problems.totals ?? problems.stream ?? problems.attempts;
    trouble.say("bad", cause ? `This page is not up to date. ${cause.message}` : "");
  }

  /** Runs one reading, and reports on the page whether it has failed. Returns whether it has worked. */
  async function tried(part, read) {
    const problem = await read().then(
      () => null,
      (error) => error,
    );
    report(part, problem);
    return !problem;
  }

  async function readTotals() {
    stale = false;
    const worked = await tried("totals", async () => {
      const [today, { cameras: found }] = await Promise.all([
        call("GET", "audit/counts", {}, patience()),
        call("GET", "cameras", {}, patience()),
      ]);
      fill(counts, tiles(today));
      cameras.show(found);
    });
    if (!worked) cameras.show(null);
  }

  /** Without `since`, the service might read the whole audit trail. So that is only done after a gap. */
  async function readAttempts(since) {
    const worked = await tried("attempts", () => recentAttempts({ since }, FEED_ROWS, patience()).then(feed.reconcile));
    hasGap ||= !worked;
  }

  async function keepFresh() {
    for (let tick = 1; ; tick++) {
      await pause(TICK_MILLISECONDS, signal);
      if (signal.aborted) return;
      const [oldest, retries] = [feed.lastChild?.event.at, tick % TICKS_BETWEEN_RETRIES === 0];
      if (hasGap && retries) {
        hasGap = false;
        readAttempts();
      } else if (oldest && tick % TICKS_BETWEEN_CORRECTIONS === 0) readAttempts(oldest);
      if (stale || (problems.totals && retries) || tick % TICKS_BETWEEN_READS === 0) await readTotals();
    }
  }

  const listeners = {
    onEvent(event) {
      stale = true;
      feed.add(event);
    },
    // The earlier attempts are read after the stream has opened, so that none falls between the two.
    onOpen() {
      stale = true;
      showConnection("Connected", "good");
      report("stream", null);
      readAttempts();
    },
    onLost(problem) {
      stale = true;
      showConnection("Connection lost. Trying again", "bad");
      report("stream", problem);
    },
  };

  await readTotals();
  showConnection("Connecting", "");
  followEvents({}, listeners, signal);
  keepFresh();
  const attempts = el("section", { className: "card flush" }, el("h2", {}, "Latest attempts"), feed, nothing);
  return [
    heading("Live", "What happens at the doors, as it happens.", connection),
    trouble,
    cameras.alarm,
    counts,
    box("columns wide-first", attempts, card("Cameras", cameras)),
  ];
}
