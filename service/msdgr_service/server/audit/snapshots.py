"""Takes the small picture that a gallery may keep with a decision."""

import io
import logging
from collections.abc import Sequence

from PIL import Image

from msdgr.arrays import Pixels
from msdgr.capture.decoding import decode_reduced
from msdgr.errors import MsdgrError
from msdgr.packs.extractor import Box
from msdgr_service.common.trace import stage
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.snapshots import Snapshot

log = logging.getLogger(__name__)

LONGEST_SIDE, JPEG_QUALITY = 160, 80
DECODED_SIDE = 1280  # A larger JPEG is decoded at a fraction of its size, which is faster.
# Only this share of the box's size is kept around it. People beside the subject stay out of the picture,
# because erasing them would not delete it.
MARGIN = 0.2


def take_snapshots(gallery: Gallery | None, image: bytes, boxes: Sequence[Box]) -> list[Snapshot]:
    """Return the face or the eye in each box as a small JPEG, if the gallery keeps snapshots."""
    if gallery is None or not gallery.options.snapshot_hours:
        return []
    with stage("snapshot"):
        try:
            pixels, reduced = decode_reduced(image, DECODED_SIDE)
        except MsdgrError as error:  # It was decoded before, so memory is short. The door must still open.
            log.warning("a decision has no snapshot: %s", error.code)
            return []
        return [Snapshot(gallery.id, _cut_out(pixels, reduced, box)) for box in boxes]


def thumbnail_of(image: bytes, box: Box, side: int = LONGEST_SIDE) -> bytes:
    """Return the face or the eye in the box as a small JPEG."""
    return _cut_out(*decode_reduced(image, DECODED_SIDE), box, side)


def _cut_out(pixels: Pixels, reduced: int, box: Box, side: int = LONGEST_SIDE) -> bytes:
    rows = _span(box.y, box.height, reduced, pixels.shape[0])
    columns = _span(box.x, box.width, reduced, pixels.shape[1])
    picture, file = Image.fromarray(pixels[rows, columns]), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(file, "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()


def _span(start: float, size: float, reduced: int, available: int) -> slice:
    """Return one side of the box with its margins, in the decoded image. It has at least one pixel."""
    first = min(max(int((start - MARGIN * size) / reduced), 0), available - 1)
    return slice(first, int((start + (1 + MARGIN) * size) / reduced) + 1)
