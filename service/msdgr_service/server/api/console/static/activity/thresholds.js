// A camera's liveness thresholds, and the dialogs in which an administrator changes them.

import { call, path } from "../core/api.js";
import { may } from "../core/session.js";
import { counted } from "../core/words.js";
import { button, note } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { box, el } from "../ui/dom.js";
import { toast } from "../ui/toast.js";

const LIGHTS = { day: "by day", night: "at night" };
const SOURCES = { model: "the model's", learnt: "learnt", accepted: "accepted" };
const addressOf = ({ gallery, camera }) => path`galleries/${gallery}/thresholds/${camera}`;

function sentence({ light, threshold, source, visits, refused }) {
  const share = visits ? ` It refuses ${Math.round(100 * refused)}% of the last ${counted(visits, "visit")}.` : "";
  return `Liveness threshold ${LIGHTS[light]}: ${threshold} (${SOURCES[source]}).${share}`;
}

async function accept(info, state, changed) {
  const { light, suggested } = state;
  const body = [
    el("p", {}, `${sentence(state)} The suggested threshold is ${suggested}.`),
    note("warn", "More photos and screens will pass. First make sure that the refused visits were live people."),
  ];
  const work = () => call("POST", addressOf(info), { light, threshold: suggested });
  const title = `Lower the threshold of ${info.camera} ${LIGHTS[light]}?`;
  if (!(await ask({ title, body, action: "Lower it", work, danger: true }))) return;
  toast(`The threshold of ${info.camera} ${LIGHTS[light]} is now ${suggested}.`);
  await changed();
}

async function reset(info, changed) {
  const body = el("p", {}, "Do this after the camera was moved or replaced. It starts from the model's threshold, and learns again.");
  const work = () => call("DELETE", addressOf(info));
  if (!(await ask({ title: `Reset the thresholds of ${info.camera}?`, body, action: "Reset", work }))) return;
  toast(`${info.camera} has the model's threshold again.`);
  await changed();
}

/** Returns what changes when an administrator acts, but not with every visit. */
export const stateKey = ({ source, suggested, visits }) => [source, Boolean(suggested), Boolean(visits)];

/** Returns the lines and buttons for a camera's row. `changed()` must read the cameras again. */
export function thresholdsOf(info, changed) {
  const shown = info.liveness.filter(({ light, visits, source }) => light === "day" || visits || source !== "model");
  const about = info.camera;
  const buttons = [
    ...shown
      .filter(({ suggested }) => suggested)
      .map((state) => button(`Lower it ${LIGHTS[state.light]}`, () => accept(info, state, changed), { about })),
    shown.some(({ visits }) => visits) && button("Reset", () => reset(info, changed), { about, className: "quiet" }),
  ].filter(Boolean);
  return [shown.map((state) => el("small", {}, sentence(state))), may("admin") && buttons.length > 0 && box("row", buttons)];
}
