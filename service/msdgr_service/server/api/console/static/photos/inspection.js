// Asks the service what a photo shows, before it is used.

import { call } from "../core/api.js";
import { Problem } from "../core/problems.js";

const OTHER_KINDS = {
  face: { modality: "iris", words: 'It shows an eye, and not a face. Under "The photo shows", choose "An iris".' },
  iris: { modality: "face", words: 'It shows a face, and not an iris. Under "The photo shows", choose "A face".' },
};
const NOTHING_FOUND = ["no_face", "no_iris", "low_quality"];
const ABOUT_THE_PHOTO = [...NOTHING_FOUND, "other_kind", "bad_image", "too_large"];

/** Returns the faces of an image, or the problem. That is only advice, because the real call will report it too. */
export const detect = (settings, image) =>
  call("POST", "detect", { ...settings, image }).then(
    ({ faces }) => ({ faces, problem: null }),
    (problem) => ({ faces: [], problem }),
  );

/** Like `detect`, but it also notices a photo of the other kind. */
export async function inspect(settings, image) {
  const found = await detect(settings, image);
  if (!NOTHING_FOUND.includes(found.problem?.code)) return found;
  const { modality, words } = OTHER_KINDS[settings.modality];
  const { faces } = await detect({ ...settings, modality }, image);
  return faces.length ? { faces: [], problem: new Problem(words, { code: "other_kind" }) } : found;
}

/** Returns whether an inspection failed for a reason that may have passed, such as a lost connection. */
export const mayPass = (problem) => Boolean(problem) && !ABOUT_THE_PHOTO.includes(problem.code);
