// Lets the user drop or choose photos, or take one with the camera. What it sends is always what it shows.

import { leaving, pause } from "../core/address.js";
import { Problem } from "../core/problems.js";
import { counted } from "../core/words.js";
import { attempt } from "../ui/attempt.js";
import { button, empty, note } from "../ui/controls.js";
import { box, el, fill } from "../ui/dom.js";
import { adviceOn } from "./advice.js";
import { frameOf, openCamera } from "./camera.js";
import { detect, inspect, mayPass } from "./inspection.js";
import { Photo } from "./photo.js";
import { canvasOf, framed, thumbnailOf } from "./stage.js";

const MAX_PHOTOS = 20;
const PREVIEW_MILLISECONDS = 700;

/**
 * `name` is the API's field. `settings()` gives the gallery and the modality. `onChange()` is called when the photos
 * change. With `choosing`, each photo joins those before it, and the user says which face of each one counts.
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
  let round = 0; // how often all photos were taken away

  function examine(photo) {
    const mine = (photo.inspected = inspect(settings(), photo.file).then((found) => {
      if (photo.inspected !== mine) return photo.inspected; // The gallery or the kind has changed since.
      Object.assign(photo, found);
      annotate();
    }));
    photo.problem = null;
    annotate();
  }

  function fillStrip() {
    function tab(photo, at) {
      const title = `Photo ${at + 1}`;
      const node = button(title, () => show(photo), { ariaLabel: title, ariaPressed: photo === shown });
      node.prepend(thumbnailOf(photo));
      node.classList.toggle("warn", Boolean(photo.problem));
      return node;
    }
    const count = photos.length + Boolean(camera);
    const unusable = photos.findIndex(({ problem }) => problem && !mayPass(problem));
    const words = camera
      ? "The camera's photo will be added to these."
      : unusable >= 0
        ? `Photo ${unusable + 1} cannot be enrolled. Click it to see why, or to remove it.`
        : `${count === 2 ? "Both" : `All ${count}`} photos will be enrolled.`;
    const focused = [...strip.children].indexOf(document.activeElement);
    fill(strip, count > 1 && [photos.map(tab), el("small", {}, words)]);
    strip.children[focused]?.focus();
  }

  function annotate() {
    fillStrip();
    if (!shown) return;
    const { faces, problem, verdicts } = shown;
    const chosen = choosing ? shown.chosen : faces[0];
    const several = faces.length > 1 || (faces.length > 0 && !chosen);
    const choose = (face) => () => {
      shown.clicked = face.box;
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
      problem && !verdicts && note("warn", problem.message),
      several && !verdicts && note("warn", `This photo shows ${counted(faces.length, "face")}.${which}`),
      chosen && adviceOn(verdicts ? { ...chosen, live: null } : chosen),
    );
  }

  /** Turns the camera off, and shows the photo or the empty box. */
  function show(photo) {
    camera?.stopper.abort();
    camera = null;
    cameraButton.lastChild.textContent = "Use the camera";
    stopButton.hidden = true;
    browse.lastChild.textContent = !choosing ? "Choose a photo" : photos.length ? "Add photos" : "Choose photos";
    shown = photo;
    frame = photo?.bitmap && framed(canvasOf(photo), photo.bitmap.width, photo.bitmap.height);
    const invitation = choosing ? "Drop one or more photos here" : "Drop a photo here";
    fill(stage, frame ?? empty("upload", photo ? `This browser cannot show ${photo.file.name}.` : invitation));
    remove.hidden = !photo;
    fill(advice);
    annotate();
  }

  function replace(others) {
    photos = others;
    show(photos.at(-1));
    onChange();
  }

  function clear() {
    round++;
    replace([]);
  }

  function take(files) {
    if (choosing ? photos.length + files.length > MAX_PHOTOS : files.length > 1) {
      throw new Problem(choosing ? `Choose at most ${MAX_PHOTOS} photos.` : "Choose only one photo.", { field: name });
    }
    if (choosing) show(shown);
    else clear();
    const mine = round;
    loading = Promise.all([loading, ...files.map(Photo.of)]).then(([, ...loaded]) => {
      if (round !== mine) return; // The user has chosen something else since.
      replace([...photos, ...loaded]);
      loaded.forEach(examine);
    });
  }

  /** Keeps the boxes and the advice up to date while the camera is on. */
  async function preview(video, signal) {
    while (!signal.aborted && video.srcObject.active) {
      const { faces, problem } = document.hidden ? { faces: [] } : await detect(settings(), await frameOf(video, 0.9));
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
    if (choosing) await loading.then(() => show(null));
    else clear();
    const stopper = new AbortController();
    const signal = AbortSignal.any([stopper.signal, page]);
    camera = { stopper, opened: openCamera(signal) };
    stopButton.hidden = false;
    fillStrip();
    const video = await camera.opened.catch((error) => {
      if (signal.aborted) return;
      show(photos.at(-1));
      throw error;
    });
    if (signal.aborted) return;
    frame = framed(video, video.videoWidth, video.videoHeight);
    fill(stage, frame);
    cameraButton.lastChild.textContent = "Take the photo";
    preview(video, signal);
  }

  function stopCamera() {
    show(photos.at(-1));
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
  const browse = button("Choose a photo", () => file.click(), { icon: "upload" });
  const node = el(
    "div",
    { className: "picker", role: "group", ariaLabel: `${label} box`, "data-field": name, "data-label": label },
    stage,
    strip,
    box("row", browse, cameraButton, stopButton, remove, file),
    advice,
  );
  const receive = (files) => files.length && attempt(stage, () => take(files), true);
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

  return Object.assign(node, {
    /** Returns the photos. If the camera is on, it takes one now. */
    async read() {
      if (camera) await shoot();
      await loading;
      if (!photos.length) throw new Problem("Choose a photo, or use the camera.", { field: name });
      photos.filter(({ problem }) => mayPass(problem)).forEach(examine);
      return photos;
    },
    isEmpty: () => !photos.length,
    clear,
    show,
    /** Looks at the photos again. A face that the user has clicked stays chosen, unless the kind has changed. */
    inspectAgain(kindChanged) {
      for (const photo of photos) {
        if (kindChanged) photo.clicked = null;
        examine(photo);
      }
    },
    /** Shows the photo that a call has refused, and returns the problem in the most helpful words. */
    async explain(problem) {
      const photo = problem.field === name && photos[(problem.position ?? 1) - 1];
      if (!photo) return problem;
      if (photo !== shown) show(photo);
      await photo.inspected;
      return photo.problem?.code === "other_kind" ? new Problem(photo.problem.message, { ...problem }) : problem;
    },
    /** Labels the faces of the photo with the decisions about them. Null takes the labels away. */
    label(verdicts) {
      if (!shown) return;
      shown.verdicts = verdicts;
      annotate();
    },
  });
}
