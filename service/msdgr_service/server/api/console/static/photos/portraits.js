// Small pictures of people: a kept photo, an event's snapshot, or else initials.

import { call, path } from "../core/api.js";
import { may } from "../core/session.js";
import { box, el, fill } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { bitmapOf, blobOfBase64 } from "./photo.js";

const SIDE = 160;
const RETRY_MILLISECONDS = 3000;
// A proxy's error has no code.
const TEMPORARY = ["unreachable", "unavailable", "overloaded", "rate_limited", "dropped", undefined];
// The audit trail records each reading of a kept photo. So each is read once, and only when it comes into view.
const kept = new Map();
export const forgetPortraits = () => kept.clear();

const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (!isIntersecting) continue;
    watcher.unobserve(target);
    // The initials stay. If the picture may still exist, it is tried again while it is on the page.
    target.load().catch(({ code }) => {
      if (TEMPORARY.includes(code)) setTimeout(() => target.isConnected && watcher.observe(target), RETRY_MILLISECONDS);
    });
  }
});

const download = async (url, fields) => blobOfBase64((await call("GET", url, fields)).image);

function picture(name, label, fetchBlob) {
  const initials = name
    ?.match(/(?<![\p{L}\p{N}])[\p{L}\p{N}]/gu)
    ?.slice(0, 2)
    .join("")
    .toUpperCase();
  const node = box("portrait", initials ? el("span", { ariaHidden: true }, initials) : icon("person"));
  if (!fetchBlob) return node;
  node.load = async () => {
    const bitmap = await bitmapOf(await fetchBlob());
    const side = Math.min(bitmap.width, bitmap.height);
    const canvas = el("canvas", { width: SIDE, height: SIDE, role: "img", ariaLabel: label });
    canvas
      .getContext("2d")
      .drawImage(bitmap, (bitmap.width - side) / 2, (bitmap.height - side) / 2, side, side, 0, 0, SIDE, SIDE);
    fill(node, canvas);
  };
  watcher.observe(node);
  return node;
}

const imagePath = (gallery, template_id) => path`galleries/${gallery}/templates/${template_id}/image`;

/** Returns the picture of one of a person's templates. By default that is their best kept face. */
export function portrait({ gallery, subject_id, templates }, template = bestOf(templates)) {
  async function fetchBlob() {
    const url = imagePath(gallery, template.template_id);
    if (!kept.has(url)) {
      kept.set(url, download(url, { thumbnail: true }));
      kept.get(url).catch(() => kept.delete(url));
    }
    return kept.get(url);
  }
  return picture(subject_id, `Photo of ${subject_id}`, template?.image_kept && may("photos") && fetchBlob);
}

const bestOf = (templates) =>
  templates.filter((each) => each.image_kept && each.modality === "face").sort((a, b) => b.quality - a.quality)[0];

export const snapshot = (name, decisionId, exists) =>
  picture(name, "Snapshot", exists && (() => download(path`decisions/${decisionId}/snapshot`)));

/** Returns the whole photo that a template was made from, or null if it is not kept or may not be seen. */
export async function keptPhoto(gallery, templateId) {
  if (!may("photos")) return null;
  return download(imagePath(gallery, templateId)).then(bitmapOf, () => null);
}
