// The computer's camera.

import { Problem } from "../core/problems.js";
import { el } from "../ui/dom.js";
import { blobOf } from "./photo.js";

const CAUSES = {
  NotAllowedError: "The browser may not use the camera. Allow it beside the address bar.",
  NotFoundError: "This computer has no camera.",
  NotReadableError: "Another program is using the camera.",
};

/** Opens the camera, and returns its playing video. It stops when the signal fires, even if it was still opening. */
export async function openCamera(signal) {
  if (!navigator.mediaDevices) throw new Problem("Browsers allow a camera only over HTTPS, or on localhost.");
  const stream = await navigator.mediaDevices
    .getUserMedia({ video: { facingMode: "user", width: { ideal: 1280 } } })
    .catch((error) => {
      throw new Problem(CAUSES[error.name] ?? "The camera did not start.");
    });
  const stop = () => stream.getTracks().forEach((track) => track.stop());
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop);
  const video = el("video", { srcObject: stream, muted: true, playsInline: true, ariaLabel: "The camera's view" });
  if (!signal.aborted) await video.play();
  return video;
}

/** Returns the frame that the video shows now, as a file. */
export function frameOf(video, quality) {
  if (!video.srcObject.active) throw new Problem("The camera has stopped. Turn it on again.");
  const canvas = el("canvas", { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  return blobOf(canvas, quality);
}
