// Lets the user drop or choose photos, or take one with the camera. What it sends is always what it shows.

import { leaving, pause } from "../core/address.js";
import { call } from "../core/api.js";
import { Problem } from "../core/problems.js";
import { attempt } from "../ui/attempt.js";
import { button, empty, note } from "../ui/controls.js";
import { box, el, fill } from "../ui/dom.js";
import { adviceOn } from "./advice.js";
import { frameOf, openCamera } from "./camera.js";
import { Photo } from "./photo.js";
import { canvasOf, framed } from "./stage.js";

const MAX_PHOTOS = 20;
const PREVIEW_MILLISECONDS = 700;

/**
 * `name` is the API's field. `settings()` gives the gallery and the modality. `onChange()` is called when the photos
 * change. With `choosing`, there may be several photos, and the user says which face of each one counts.
 */
export function picker(label, name, { settings, onChange = () => {}, choosing = false }) {
  const page = leaving();
  const [stage, strip] = [box("stage"), box("strip")];
  const advice = el("div", { className: "advice" });
  let photos = [];
  let shown = null;
  let frame = null;
  let camera = null;
  let loading = Promise.resolve();

  /** Asks the service what is in an image. A failure is only advice, because the real call will report it too. */
  const detect = (image) =>
    call("POST", "detect", { ...settings(), image }).then(
      ({ faces }) => ({ faces, problem: null }),
      (problem) => ({ faces: [], problem }),
    );

  async function inspect(photo) {
    const found = await detect(photo.file);
    const [first, second] = found.faces.map(({ box: { width, height } }) => width * height);
    // Of two faces of about the same size, only the user can say which is meant.
    Object.assign(photo, found, { chosen: choosing && second >= first / 2 ? null : found.faces[0] });
    if (photo === shown) annotate();
  }

  function annotate() {
    const { faces, chosen, problem, verdicts } = shown;
    const several = faces.length > 1;
    const choose = (face) => () => {
      shown.chosen = face;
      annotate();
    };
    const choice = (face, at) => ({ label: `Face ${at + 1}`, choose: choose(face), chosen: face === chosen });
    const boxes = faces.map((face, at) => ({ box: face.box, ...(choosing && several && choice(face, at)) }));
    // The verdicts are about the largest faces. The others keep a plain box.
    frame?.mark(verdicts ? [...verdicts, ...boxes.slice(verdicts.length)] : boxes);
    const which = !choosing
      ? ""
      : chosen
        ? ` Face ${faces.indexOf(chosen) + 1} will be enrolled.`
        : " Click the one to enrol.";
    fill(
      advice,
      problem && note("warn", problem.message),
      several && !verdicts && note("warn", `This photo shows ${faces.length} faces.${which}`),
      chosen && adviceOn(verdicts ? { ...chosen, live: null } : chosen),
    );
  }

  function show(photo) {
    shown = photo;
    frame = photo?.bitmap && framed(canvasOf(photo), photo.bitmap.width, photo.bitmap.height);
    const invitation = choosing ? "Drop one or more photos here" : "Drop a photo here";
    fill(stage, frame ?? empty("upload", photo ? `This browser cannot show ${photo.file.name}.` : invitation));
    const tab = (each, at) => button(`Photo ${at + 1}`, () => show(each), { ariaPressed: each === photo });
    fill(strip, photos.length > 1 && photos.map(tab));
    remove.hidden = !photo;
    if (photo) annotate();
    else fill(advice);
  }

  function replace(chosen) {
    camera?.stopper.abort();
    camera = null;
    cameraButton.lastChild.textContent = "Use the camera";
    stopButton.hidden = true;
    photos = chosen;
    show(photos[0]);
    onChange();
  }

  function take(files) {
    if (files.length > (choosing ? MAX_PHOTOS : 1)) {
      throw new Problem(choosing ? `Choose at most ${MAX_PHOTOS} photos.` : "Choose only one photo.", { field: name });
    }
    replace([]);
    const mine = photos;
    loading = Promise.all(files.map(Photo.of)).then((loaded) => {
      if (photos !== mine) return; // The user has chosen something else since.
      for (const photo of loaded) photo.inspected = inspect(photo);
      replace(loaded);
    });
    return loading;
  }

  /** Keeps the boxes and the advice up to date while the camera is on. */
  async function preview(video, signal) {
    while (!signal.aborted && video.srcObject.active) {
      const { faces, problem } = document.hidden ? { faces: [] } : await detect(await frameOf(video, 0.9));
      if (signal.aborted) return;
      frame.mark(faces.map((face) => ({ box: face.box })));
      fill(
        advice,
        faces.length
          ? adviceOn(faces[0])
          : el("p", {}, !problem || problem.code === "no_face" ? "Nobody is in view." : problem.message),
      );
      await pause(PREVIEW_MILLISECONDS, signal);
    }
  }

  async function startCamera() {
    replace([]);
    const stopper = new AbortController();
    const signal = AbortSignal.any([stopper.signal, page]);
    camera = { stopper, opened: openCamera(signal) };
    stopButton.hidden = false;
    const video = await camera.opened.catch((error) => {
      if (signal.aborted) return;
      replace([]);
      throw error;
    });
    if (signal.aborted) return;
    frame = framed(video, video.videoWidth, video.videoHeight);
    fill(stage, frame);
    cameraButton.lastChild.textContent = "Take the photo";
    preview(video, signal);
  }

  function stopCamera() {
    replace([]);
    cameraButton.focus();
  }

  function removeShown() {
    replace(photos.filter((each) => each !== shown));
    browse.focus();
  }

  const shoot = async () => take([await frameOf(await camera.opened)]);
  const cameraButton = button("Use the camera", () => (camera ? shoot() : startCamera()), { icon: "camera" });
  const stopButton = button("Stop the camera", stopCamera, { className: "quiet" });
  const remove = button("Remove", removeShown, { className: "quiet", about: label.toLowerCase() });
  const file = el("input", {
    type: "file",
    multiple: choosing,
    accept: "image/*,.heic,.heif,.pgm,.jp2",
    ariaLabel: label,
    hidden: true,
  });
  const browse = button(choosing ? "Choose photos" : "Choose a photo", () => file.click(), { icon: "upload" });
  const node = el(
    "div",
    { className: "picker", role: "group", ariaLabel: `${label} box`, "data-field": name, "data-label": label },
    stage,
    strip,
    box("row", browse, cameraButton, stopButton, remove, file),
    advice,
  );
  const receive = (files) => files.length && attempt(stage, () => void take(files));
  file.onchange = () => {
    receive([...file.files]);
    file.value = ""; // The same file can then be chosen again.
  };
  node.ondragover = () => stage.classList.add("inviting");
  node.ondragleave = () => stage.classList.remove("inviting");
  node.ondrop = (event) => {
    stage.classList.remove("inviting");
    receive([...event.dataTransfer.files]);
  };
  show(null);
  stopButton.hidden = true;

  return Object.assign(node, {
    /** Returns the photos. If the camera is on, it takes one now. */
    async read() {
      await (camera ? shoot() : loading);
      if (!photos.length) throw new Problem("Choose a photo, or use the camera.", { field: name });
      return photos;
    },
    clear: () => replace([]),
    show,
    /** Looks at the photos again, after the gallery or the modality has changed. */
    inspectAgain() {
      for (const photo of photos) photo.inspected = inspect(photo);
    },
    /** Labels the faces of the photo with the decisions about them. Null takes the labels away. */
    label(verdicts) {
      if (!shown) return;
      shown.verdicts = verdicts;
      annotate();
    },
  });
}
