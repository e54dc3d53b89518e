// Says what the service thinks of a photo before it is used.

import { qualityOf } from "../core/words.js";
import { badge, box, el } from "../ui/dom.js";

export const livenessBadge = (live) =>
  badge(live ? { label: "Looks live", tone: "good" } : { label: "May not be live", tone: "warn" });

/** Returns badges for a face's quality and liveness, and a sentence on how to get a better photo. */
export function adviceOn({ quality, advice, live, liveness_detail }) {
  const badges = [badge(qualityOf(quality)), typeof live === "boolean" && livenessBadge(live)];
  return [box("row", badges), [advice, liveness_detail].filter(Boolean).map((words) => el("p", {}, words))];
}
