"""Photos in the forms that cameras make. Each must match the plain photo, with correct coordinates."""

import base64
import textwrap

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from examples.orl import encoded
from tests.support import astronaut, face

PHOTO = astronaut().crop((60, 0, 420, 480))
NOSE = (164, 124)


def stored_sideways(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(PHOTO.transpose(Image.Transpose.ROTATE_90), format, exif=exif.tobytes())


def from_a_phone():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    return encoded(PHOTO.resize((3000, 4000)).transpose(Image.Transpose.ROTATE_270), "JPEG", exif=exif)


def cut_out():
    image = PHOTO.copy()
    image.putalpha(Image.radial_gradient("L").resize(PHOTO.size).point(lambda value: 255 * (value < 170)))
    return encoded(image)


def same(x, y):
    return x, y


# How to make the file, and where a point of the plain photo lies in it.
KINDS = {
    "EXIF rotation": (lambda: stored_sideways("JPEG"), same),
    "HEIC with rotation": (lambda: stored_sideways("HEIF"), same),
    "sideways, left": (lambda: encoded(PHOTO.rotate(90, expand=True), "JPEG"), lambda x, y: (y, 359 - x)),
    "sideways, right": (lambda: encoded(PHOTO.rotate(-90, expand=True), "JPEG"), lambda x, y: (479 - y, x)),
    "upside down": (lambda: encoded(PHOTO.rotate(180), "JPEG"), lambda x, y: (359 - x, 479 - y)),
    "cropped to the face": (lambda: encoded(PHOTO.crop((120, 76, 208, 172))), lambda x, y: (x - 120, y - 76)),
    "at the frame's edge": (lambda: encoded(PHOTO.crop((125, 0, 360, 170))), lambda x, y: (x - 125, y)),
    "12 megapixels": (from_a_phone, lambda x, y: (x * 25 / 3, y * 25 / 3)),
    "RGBA": (cut_out, same),
    "grey with alpha": (lambda: encoded(PHOTO.convert("LA")), same),
    "16-bit grey": (lambda: encoded(Image.fromarray(np.asarray(PHOTO.convert("L"), np.uint16) * 257)), same),
    "CMYK": (lambda: encoded(PHOTO.convert("CMYK"), "JPEG"), same),
    "Lab": (lambda: encoded(PHOTO.convert("LAB"), "TIFF"), same),
    "progressive, with a profile": (
        lambda: encoded(
            PHOTO, "JPEG", progressive=True,
            icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        ),
        same,
    ),
    "WebP": (lambda: encoded(PHOTO, "WEBP"), same),
    "HEIC": (lambda: encoded(PHOTO, "HEIF"), same),
    "JPEG 2000": (lambda: encoded(PHOTO, "JPEG2000"), same),
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_a_photo_matches_its_plain_form_in_its_own_pixels(rest, kind):
    make, moved = KINDS[kind]
    rest.enroll("plain", encoded(PHOTO))
    answer = rest.verify(make(), "plain")
    assert answer["match"]
    box, pairs = answer["box"], answer["explanation"]["node_pairs"]
    x, y = moved(*NOSE)
    assert abs(box["x"] + box["width"] / 2 - x) < box["width"] / 5
    assert abs(box["y"] + box["height"] / 2 - y) < box["height"] / 5
    wanted = np.array([moved(pair["reference"]["x"], pair["reference"]["y"]) for pair in pairs])
    found = np.array([(pair["probe"]["x"], pair["probe"]["y"]) for pair in pairs])
    assert np.linalg.norm(found - wanted, axis=1).mean() < 0.06 * box["width"]


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda text: "\r\n".join(textwrap.wrap(text, 76)) + "\r\n",
        lambda text: f"data:image/png;base64,{text}",
        lambda text: (
            "DATA:application/octet-stream;charset=utf-8;BASE64," + "\n".join(textwrap.wrap(text, 64))
        ),
        lambda text: text.rstrip("=").replace("+", "-").replace("/", "_"),
    ],
    ids=["bare", "wrapped", "data URL", "wrapped data URL", "URL-safe"],
)
def test_base64_as_it_is_written(rest, written):
    plain = rest.verify(face(1, 2), reference_image=face(1))
    text = written(base64.b64encode(face(1, 2)).decode())
    assert rest.verify(text, reference_image=face(1))["score"] == plain["score"]


@pytest.mark.parametrize("name", ["Отдел 7/Zoë", "50%2F50 #1?a=b+c", "/lead//trail/", "a\\b;c'\"<d>"])
def test_an_awkward_subject_id_works_in_every_call(client, name):
    template_id = client.enroll(name, face(1))["templates"][0]["template_id"]
    decision = client.verify(face(1), name)
    assert decision["subject_id"] == client.identify(face(1))["subject_id"] == name
    client.update(name, metadata={"floor": "7"})
    assert client.subject(name)["metadata"] == {"floor": "7"}
    assert client.names() == [name]
    assert client.call("GetTemplate", template_id=template_id)["subject_id"] == name
    assert client.call("GetDecision", decision_id=decision["decision_id"])["subject"]["subject_id"] == name
    assert "verify" in {entry["action"] for entry in client.call("ListAudit", subject_id=name)["entries"]}
    assert client.gallery in {
        each["gallery"] for each in client.call("ReportPerson", subject_id=name)["subjects"]
    }
    client.delete(name)
    assert client.names() == []
    client.enroll(name, face(1))
    assert client.gallery in client.call("ErasePerson", subject_id=name)["galleries"]
    assert client.names() == []
