// The choices that are made for a gallery. The first enrolment and the Galleries page share them.

import { field, option, radios, select } from "./controls.js";

/** Without `chosen`, the user has to decide. */
export const keepPhotosField = (chosen) =>
  radios(
    "Keeping the photos",
    "keep_images",
    [
      [
        "true",
        "Keep them, encrypted",
        "You can see who is who, and move to a better model later without enrolling everybody again.",
      ],
      [
        "false",
        "Do not keep them",
        "Only measurements of each face are stored. That is more private, but a new model needs new photos.",
      ],
    ],
    chosen?.toString(),
  );

export const learnField = (chosen) =>
  option(
    "checkbox",
    "Learn from the doors",
    "It keeps measurements of up to 8 more views of each person, but no picture, and then turns fewer people away. It learns only where liveness is required.",
    { name: "learn", defaultChecked: Boolean(chosen) },
  );

export const LIVENESS = {
  off: "Do not check",
  observe: "Check, and only record the result",
  require: "Refuse a face that is not live",
};

export const livenessField = (chosen, more = {}) =>
  field(
    "Liveness",
    select("liveness", Object.entries({ ...more, ...LIVENESS }), chosen),
    "The check looks for a photo or a screen that is held up to the camera.",
  );
