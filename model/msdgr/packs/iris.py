"""Turn an image of an eye into iris templates, one for each tilt of the head."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from msdgr.arrays import Flags, Floats, Pixels
from msdgr.capture.decoding import ImageSource, decode
from msdgr.capture.iris import rubber_sheet
from msdgr.capture.iris.quality import MAX_VAGUENESS, is_coloured, measure, vagueness
from msdgr.capture.iris.segmentation import IRIS, PUPIL, IrisSegmenter, Segmentation, move_circles
from msdgr.errors import Code, MsdgrError
from msdgr.matching.gabor import gabor_codes, gabor_nodes
from msdgr.matching.template import Template
from msdgr.packs.extractor import Box, Extractor, FaceChoice, Sample
from msdgr.packs.manifest import Manifest
from msdgr.runtime.session import Device

# The strip is shifted by these numbers of columns, each 1.4°. The largest shift is 20°. That allows for a
# head that is tilted by 15°, and for the few degrees by which any two captures differ. Each shift costs a run
# of the network. With only five, tilted eyes are missed almost twice as often.
ROLLS = (0, -4, 4, -9, 9, -14, 14)
MEDIUM_NODES = slice(64, 96)
LEAST_SHOWN = 0.12  # the share of the nodes' weight that must be visible


@dataclass(frozen=True)
class Strip:
    """An unwrapped iris."""

    pixels: Pixels
    usable: Flags  # false where eyelids, lashes or reflections hide the iris
    circles: Floats  # (2, 3): the pupil's and the iris's x, y and radius, in the image's pixels

    @classmethod
    def of(cls, grey: Pixels, found: Segmentation, width: int, height: int, margin: int = 0) -> "Strip":
        in_view = move_circles(found.into_view, found.circles)
        usable = rubber_sheet.unwrap(found.visible, in_view, width, height, margin) > 0.5
        return cls(rubber_sheet.unwrap(grey, found.circles, width, height, margin), usable, found.circles)


class IrisExtractor(Extractor):
    def __init__(self, folder: Path, manifest: Manifest, device: Device = "auto", threads: int = 1) -> None:
        super().__init__(folder, manifest, device, threads)
        self.segmenter = IrisSegmenter(self._load("segmenter.onnx"))

    def extract(self, image: ImageSource, face: FaceChoice = "largest") -> Sample:
        pixels = decode(image)
        return self.sample_of(self.capture(pixels), pixels.shape)

    def sample_of(self, strip: Strip, image_shape: tuple[int, ...]) -> Sample:
        """Make the strip's templates. Raise `MsdgrError` if its quality is too low to match."""
        found = measure(strip.circles, strip.pixels, strip.usable)
        if found.ceiling <= 0:
            raise MsdgrError(Code.LOW_QUALITY, found.weakness)
        views = self.views_of(strip)
        if self._shown(views[0]) < LEAST_SHOWN:
            raise MsdgrError(Code.LOW_QUALITY, "Too little of the iris shows. Open the eye wider.")
        iris = strip.circles[IRIS]
        box = Box.around(iris[:2], np.full(2, 2 * iris[2]), image_shape)
        quality = round(min(self._quality(views[0]), found.ceiling), 3)
        return Sample(views, box, 0, quality, found.weakness, found.measures)

    def capture(self, pixels: Pixels) -> Strip:
        """Find and unwrap the iris. Raise `MsdgrError` unless the image shows a near-infrared eye."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        found = self.segmenter.find(grey)
        if found is None:
            raise MsdgrError(
                Code.NO_IRIS,
                "No iris was found. Send a near-infrared image of one open eye, with the iris at "
                "least a quarter of its width.",
            )
        if is_coloured(pixels):
            raise MsdgrError(
                Code.LOW_QUALITY, "The eye was taken in visible light. A near-infrared image is needed."
            )
        strip = Strip.of(grey, found, self.manifest.layout.width, self.manifest.layout.height)
        if vagueness(grey, found, strip.pixels, strip.usable) > MAX_VAGUENESS:
            raise MsdgrError(
                Code.LOW_QUALITY,
                "The image shows no clear pupil inside an iris. It looks like a portrait, or like an eye "
                "in visible light. Send a sharp near-infrared close-up of one open eye.",
            )
        return strip

    def views_of(self, strip: Strip, rolls: tuple[int, ...] = ROLLS) -> tuple[Template, ...]:
        """Return one template for each shift of the strip. Node places refer to the unshifted strip."""
        kind = self.manifest.features
        outputs = self.network.outputs(np.stack([np.roll(strip.pixels, roll, 1) for roll in rolls]))
        codes = None if kind == "network" else gabor_codes(strip.pixels, strip.usable)
        views = []
        for roll, embedding, nodes, places, visibility, utility in zip(rolls, *outputs, strict=True):
            places = places - [roll, 0]
            scales = np.split(nodes, [MEDIUM_NODES.start, MEDIUM_NODES.stop])
            rows = np.arange(len(nodes))
            if codes is not None:
                cut = gabor_nodes(codes, places[MEDIUM_NODES])
                scales, rows = (
                    ([cut], rows[MEDIUM_NODES])
                    if kind == "gabor"
                    else ([*scales, cut], np.r_[rows, rows[MEDIUM_NODES]])
                )
            views.append(
                Template.rounded(
                    self.manifest.id,
                    embedding,
                    scales,
                    places[rows],
                    visibility[rows],
                    strip.circles,
                    utility,
                )
            )
        return tuple(views)

    def blank(self) -> Template:
        pixels = np.zeros((self.manifest.layout.height, self.manifest.layout.width), np.uint8)
        return self.views_of(Strip(pixels, pixels == 0, np.zeros((2, 3))), rolls=(0,))[0]

    def locate(self, template: Template) -> Floats:
        layout, circles = self.manifest.layout, template.transform.astype(np.float64)
        points = rubber_sheet.to_image(
            circles, template.places.astype(np.float64), layout.width, layout.height
        )
        band = circles[IRIS, 2] - circles[PUPIL, 2]
        return np.column_stack([points, np.minimum(self._radii / layout.width * 6, 0.4) * band])
