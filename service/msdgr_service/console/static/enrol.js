import { call, galleryField, may, modalityField } from "./api.js";
import { box, choice, el, field, form, input, tick } from "./dom.js";
import { picker } from "./picker.js";

const WAIVERS = { low_quality: "poor quality", duplicate: "a match with another subject", subject_mismatch: "an unlike face" };

export function enrolPage() {
  const photos = picker("Images", true);
  const done = el("p", { role: "status", className: "yes" });
  async function enrol(values, all) {
    done.textContent = "";
    const { subject_id, templates } = await call("POST", "enroll", { ...values, allow: all.getAll("allow"), image: photos.images() });
    const qualities = templates.map(({ quality }) => quality.toFixed(2)).join(", ");
    done.textContent = `Enrolled ${subject_id}. Quality, from 0 to 1: ${qualities}.`;
  }
  const waivers = Object.entries(WAIVERS).map(([value, text]) => tick(`Allow ${text}`, { name: "allow", value }));
  const more = box(
    "stack",
    box(
      "fields",
      field("Last valid day", input("valid_until", { type: "date" })),
      field("Of several faces", choice("face", { "": "Refuse the image", largest: "Take the largest", center: "Take the middle one" })),
      field("Metadata, as JSON", input("metadata", { placeholder: '{"badge": 7}' })),
    ),
    may("force") && box("row", ...waivers),
  );
  const fields = box("fields", field("Subject", input("subject_id", { required: true })), galleryField(), modalityField());
  return [form("Enrol", enrol, fields, photos, el("details", {}, el("summary", {}, "More"), more)), done];
}
