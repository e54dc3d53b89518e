import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from examples.orl import encoded
from msdgr import MsdgrError
from msdgr.capture.decoding import MAX_BYTES, decode, decode_reduced
from tests.support import astronaut, refusal

PHOTO = astronaut().crop((150, 40, 310, 230))
Turn = Image.Transpose


def difference(data, wanted):
    return np.abs(decode(data).astype(int) - np.asarray(wanted.convert("RGB"))).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored_as"),
    [
        (2, Turn.FLIP_LEFT_RIGHT), (3, Turn.ROTATE_180), (4, Turn.FLIP_TOP_BOTTOM), (5, Turn.TRANSPOSE),
        (6, Turn.ROTATE_90), (7, Turn.TRANSVERSE), (8, Turn.ROTATE_270),
    ],
)  # fmt: skip
def test_every_exif_orientation_comes_out_upright(format, orientation, stored_as):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert difference(encoded(PHOTO.transpose(stored_as), format, exif=exif), PHOTO) < 5


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("RGBA", "PNG"),
        ("P", "PNG"),
        ("P", "GIF"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("RGB", "BMP"),
        ("RGB", "AVIF"),
    ],
)
def test_colour_modes_give_the_same_picture(mode, format):
    saved = PHOTO.quantize() if mode == "P" else PHOTO.convert(mode)
    assert difference(encoded(saved, format), PHOTO) < 5


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_deep_grey_is_scaled_and_not_clipped(bits, format):
    grey = PHOTO.convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) << (bits - 8))
    assert difference(encoded(deep, format), grey) < 1


def test_what_is_transparent_is_white():
    assert decode(encoded(Image.new("RGBA", (2, 2), (0, 0, 0, 0)))).min() == 255


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b"", "bad_image", "empty"),
        (b"name,badge\n", "bad_image", "not an image"),
        (encoded(PHOTO, "EPS"), "bad_image", "not an image"),
        (encoded(PHOTO, "JPEG")[:3000], "bad_image", "truncated"),
        (encoded(PHOTO)[:3000], "bad_image", "truncated"),
        (encoded(PHOTO).ljust(MAX_BYTES + 1), "too_large", "20 MiB"),
        (encoded(Image.new("1", (10_001, 5000))), "too_large", "50 megapixels"),
        (b"P5 60000 60000 255 ", "too_large", "50 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_their_cause(data, code, cause):
    error = refusal(decode, data)
    assert error.code == code
    assert cause in error.detail


def test_a_file_of_exactly_the_limit_is_read():
    assert difference(encoded(PHOTO).ljust(MAX_BYTES), PHOTO) == 0


def test_a_phone_s_multi_picture_jpeg_gives_its_first_picture():
    file = io.BytesIO()
    PHOTO.save(file, "MPO", save_all=True, append_images=[PHOTO.rotate(90)])
    assert difference(file.getvalue(), PHOTO) < 5


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["JPEG", "PNG", "BMP", "TIFF"]), st.integers(0, 200), st.binary(min_size=1, max_size=4)
)
def test_a_damaged_file_gives_pixels_or_a_refusal(format, place, damage):
    data = encoded(PHOTO.resize((24, 24)), format)
    try:
        outcome = decode(data[:place] + damage + data[place + len(damage) :]).shape[2]
    except MsdgrError as error:
        outcome = error.code
    assert outcome in (3, "bad_image", "too_large")


@pytest.mark.parametrize(
    ("format", "least_side", "reduction"),
    [("JPEG", 900, 2), ("JPEG", 961, 1), ("JPEG", 100, 8), ("PNG", 100, 1)],
)
def test_a_jpeg_is_reduced_as_far_as_allowed_and_still_turned(format, least_side, reduction):
    upright, exif = astronaut().resize((1080, 1920)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = encoded(upright.transpose(Image.Transpose.ROTATE_90), format, exif=exif)
    pixels, reduced = decode_reduced(data, least_side)
    assert reduced == reduction
    assert np.abs(pixels - np.asarray(upright.reduce(reduction), float)).mean() < 3


@pytest.mark.parametrize(
    ("shape", "dtype", "code"),
    [
        ((9, 9, 3), float, "bad_image"), ((9, 9, 4), np.uint8, "bad_image"), ((90,), np.uint8, "bad_image"),
        ((0, 9, 3), np.uint8, "bad_image"), ((2, 9, 9, 3), np.uint8, "bad_image"),
        ((10_001, 5000), np.uint8, "too_large"),
    ],
)  # fmt: skip
def test_unusable_arrays_are_refused(shape, dtype, code):
    assert refusal(decode, np.zeros(shape, dtype)).code == code


@pytest.mark.parametrize("missing", [1, 2])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"quality": 100}])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_without_its_end_marker_gives_the_same_pixels(mode, options, missing):
    data = encoded(PHOTO.convert(mode), "JPEG", **options)
    assert np.array_equal(decode(data[:-missing]), decode(data))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_part_of_its_picture_is_still_refused(progressive):
    data = encoded(PHOTO, "JPEG", progressive=progressive)
    assert "truncated" in refusal(decode, data[: len(data) // 2]).detail


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize(
    "malformed",
    [
        (0x11A, 2, 3, b"72"),  # a resolution given as text
        (0x11A, 1, 1, b"7"),  # or as one byte
        (0x10F, 2, 5000, b"\x7f\x7f\x7f\x7f"),  # a name that lies outside the block
        (0x10F, 99, 1, b""),  # an unknown type
        (0x8769, 2, 2, b"x"),  # text in place of a pointer to more tags
    ],
)
def test_one_malformed_exif_tag_does_not_lose_the_orientation(format, order, malformed):
    tags = sorted([(0x112, 3, 1, struct.pack(order + "H", 6)), (0x128, 3, 1, b"\2\2"), malformed])
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    exif = b"Exif\0\0" + header + b"".join(struct.pack(order + "HHI4s", *tag) for tag in tags) + bytes(4)
    assert difference(encoded(PHOTO.transpose(Turn.ROTATE_90), format, exif=exif), PHOTO) < 5


def test_an_orientation_in_xmp_data_is_used():
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    assert difference(encoded(PHOTO.transpose(Turn.ROTATE_90), "JPEG", xmp=xmp), PHOTO) < 5


@pytest.mark.parametrize(("tag", "usual", "odd"), [(259, 1, 34712), (259, 1, 32809), (262, 2, 32803)])
def test_a_tiff_with_an_unknown_compression_or_colour_model_is_called_unsupported(tag, usual, odd):
    before, after = (struct.pack("<HHIH", tag, 3, 1, value) for value in (usual, odd))
    error = refusal(decode, encoded(PHOTO, "TIFF").replace(before, after, 1))
    assert error.code == "bad_image"
    assert "TIFF is unsupported" in error.detail


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_converting_in_strips_gives_the_same_pixels(mode, monkeypatch):
    data = encoded(PHOTO.convert("L").convert(mode) if mode == "I;16" else PHOTO.convert(mode))
    whole = decode(data)
    monkeypatch.setattr("msdgr.capture.decoding.STRIP_PIXELS", 5000)
    assert np.array_equal(decode(data), whole)
