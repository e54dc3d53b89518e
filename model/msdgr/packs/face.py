"""Turns photos into face templates, in four steps: detect, choose, align and extract."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from msdgr.arrays import Floats, Pixels
from msdgr.capture import geometry
from msdgr.capture.decoding import ImageSource, decode_reduced
from msdgr.capture.face.alignment import align, alignment, nose_offset
from msdgr.capture.face.choosing import FaceChoice, choose, largest_first
from msdgr.capture.face.covers import is_covered
from msdgr.capture.face.detection import Face, FaceDetector
from msdgr.capture.face.finding import FaceFinder, FoundFaces
from msdgr.capture.face.lighting import relight
from msdgr.capture.face.liveness import Views
from msdgr.capture.face.quality import measure, with_cover
from msdgr.capture.face.yunet import YuNet
from msdgr.capture.quality import Assessment
from msdgr.errors import Code, MsdgrError
from msdgr.matching.graph import without_hidden
from msdgr.matching.patches import needs
from msdgr.matching.template import Template, in_bytes
from msdgr.packs.extractor import Box, Extractor, Sample, UnusableFace, result_or_error
from msdgr.packs.liveness import LivenessModel
from msdgr.packs.manifest import EMBEDDED, Manifest
from msdgr.runtime.session import Device, Session

DETECTOR_FILES = {"msdgr": ("proposer.onnx", "refiner.onnx"), "yunet": ("yunet.onnx",)}
# Our detector's third network. A pack that has none of its own uses the one in this folder.
CHECKER_FILE, CHECKER_FOLDER = "checker.onnx", EMBEDDED / "checker"
# Faces are searched for in a large JPEG after decoding it at about this size, which is faster.
SEARCHED_SIDE = 900
# If the chosen face has fewer pixels than this in that copy, the JPEG is decoded again at a larger size.
ALIGNED_FACE = 100
MIN_FACE_PIXELS = 20
MIN_VISIBLE_SHARE = 0.12

Decoder = Callable[[int], tuple[Pixels, int]]  # `decode_reduced`, for one image


@dataclass(frozen=True)
class Detection:
    """The faces that were found in one image."""

    image: ImageSource = field(repr=False)
    pixels: Pixels = field(repr=False)  # the copy of the image that was searched
    reduced: int  # how many times smaller than the image that copy is
    faces: list[Face]  # in the coordinates of that copy, the most confident first
    lookalikes: int = 0  # how many other faces were found that are animals, objects or drawings


@dataclass(frozen=True)
class AlignedFace:
    """One face, ready for the network."""

    pixels: Pixels = field(repr=False)  # (112, 112, 3)
    into: Floats  # (2, 3): the transform from the full-size image to `pixels`
    box: Box  # in the full-size image
    face_count: int  # how many faces were found in that image
    nose_offset: float = 0  # how far to the right of the middle of `pixels` the nose is
    liveness_views: Views | None = None


def _box(face: Face, pixels: Pixels, reduced: int) -> Box:
    """Return the box of a face of the full-size image. `pixels` is a copy that is `reduced` times smaller."""
    # A reduced copy's last row and column may stand for fewer pixels than the others.
    full_shape = tuple((side - 1) * reduced + 1 for side in pixels.shape)
    size = (face.size[::-1] if face.is_sideways else face.size) / face.unstretching().diagonal()
    return Box.around(face.centre, size, full_shape)


def _remembering_decoder(found: Detection) -> Decoder:
    """Return a decoder of the image that decodes it again only when its last copy is too small."""
    last = found.pixels, found.reduced

    def decode(min_side: int) -> tuple[Pixels, int]:
        nonlocal last
        if last[1] > 1 and max(last[0].shape) < min_side:
            last = decode_reduced(found.image, min_side)
        return last

    return decode


class FaceExtractor(Extractor):
    def __init__(self, folder: Path, manifest: Manifest, device: Device = "auto", threads: int = 1) -> None:
        super().__init__(folder, manifest, device, threads)
        files = DETECTOR_FILES[manifest.detector]
        self.detector = (
            YuNet(manifest.file(folder, *files))
            if manifest.detector == "yunet"
            else FaceDetector(*map(self._load, files))
        )
        self.finder = (
            FaceFinder(self.detector, self._load_checker())
            if isinstance(self.detector, FaceDetector)
            else None
        )
        self._liveness: LivenessModel | None = None
        # The patches' networks are in integers, which only a CPU runs.
        files_of_patches = {patch.file for patch in manifest.layout.patches}
        self._patch_networks = {
            name: Session(manifest.file(folder, name), "cpu", threads) for name in files_of_patches
        }
        self._every_patch = True

    def for_probes(self) -> "FaceExtractor":
        """Return an extractor that shares these networks, and runs only the patch that a face needs."""
        faster = copy.copy(self)
        faster._every_patch = False
        return faster

    def with_liveness(self, model: LivenessModel) -> "FaceExtractor":
        """Return an extractor that shares these networks, and whose samples keep what `model` scores."""
        checking = copy.copy(self)
        checking._liveness = model
        return checking

    def _load_checker(self) -> Session:
        if CHECKER_FILE in self.manifest.files:
            return self._load(CHECKER_FILE)
        return Session((CHECKER_FOLDER / CHECKER_FILE).read_bytes(), self._device, self._threads)

    def extract(self, image: ImageSource, face: FaceChoice = "largest") -> Sample:
        (result,) = self.samples_of([self.capture(image, face)])
        if isinstance(result, MsdgrError):
            raise result
        return result

    def extract_many(
        self, images: Sequence[ImageSource], face: FaceChoice = "largest"
    ) -> list[Sample | MsdgrError]:
        return self._samples_or_errors(
            [result_or_error(partial(self.capture, image, face)) for image in images]
        )

    def extract_faces(self, image: ImageSource, limit: int) -> list[Sample | UnusableFace]:
        """Capture up to `limit` faces of one image, the largest first, as one batch of the network."""
        found = self._detect_people(image, every=True)
        faces = largest_first(found.faces)[:limit]
        decode = _remembering_decoder(found)
        results = self._samples_or_errors(
            [result_or_error(partial(self._align, found, face, decode)) for face in faces]
        )
        enlargement = geometry.enlargement(found.reduced)
        captured = [
            result
            if isinstance(result, Sample)
            else UnusableFace(
                _box(face.moved(enlargement), found.pixels, found.reduced), len(found.faces), result
            )
            for face, result in zip(faces, results, strict=True)
        ]
        # Alignment measures a face again, and the image's edge may cut its box.
        return sorted(captured, key=lambda each: -each.box.width * each.box.height)

    def _samples_or_errors(self, captured: Sequence[AlignedFace | MsdgrError]) -> list[Sample | MsdgrError]:
        samples = iter(self.samples_of([each for each in captured if isinstance(each, AlignedFace)]))
        return [next(samples) if isinstance(each, AlignedFace) else each for each in captured]

    def capture(self, image: ImageSource, face: FaceChoice = "largest") -> AlignedFace:
        """Detect the faces in an image, choose one, and align it."""
        found = self._detect_people(image, every=face == "center")
        return self.align(found, choose(found.faces, face, found.pixels.shape))

    def _detect_people(self, image: ImageSource, every: bool) -> Detection:
        found = self.detect(image, every)
        if found.lookalikes and not found.faces:
            raise MsdgrError(
                Code.NO_FACE,
                "No person's face was found. The image seems to show a drawing, an animal or an object. "
                "Send a photo of a person.",
            )
        return found

    def detect(self, image: ImageSource, every: bool = False) -> Detection:
        """Find faces. Unless `every` is true, faces under a third of the largest one's size may be missed."""
        pixels, reduced = decode_reduced(image, SEARCHED_SIDE)
        found = (
            self.finder.find(pixels, every, reduced)
            if self.finder
            else FoundFaces(self.detector.find(pixels))
        )
        return Detection(image, pixels, reduced, found.faces, found.lookalikes)

    def align(self, found: Detection, face: Face) -> AlignedFace:
        """Cut out one of the detected faces. Raise `MsdgrError` if it is too small."""
        return self._align(found, face, partial(decode_reduced, found.image))

    def _align(self, found: Detection, face: Face, decode: Decoder) -> AlignedFace:
        pixels, reduced = found.pixels, found.reduced
        if reduced > 1 and face.side < ALIGNED_FACE:
            needed_side = round(max(pixels.shape) * ALIGNED_FACE / face.side) + 1
            pixels, reduced = decode(needed_side)
            face = face.moved(geometry.enlargement(found.reduced / reduced))
            face = self.finder.closer(pixels, face) if self.finder else face
        aligned, into = align(pixels, face)
        views = self._liveness.cut(pixels, face) if self._liveness else None
        if reduced > 1:
            face = face.moved(geometry.enlargement(reduced))
            into = alignment(face)
        if face.side < MIN_FACE_PIXELS:
            raise MsdgrError(Code.LOW_QUALITY, f"The face is under {MIN_FACE_PIXELS} pixels. Move closer.")
        box = _box(face, pixels, reduced)
        return AlignedFace(aligned, into, box, len(found.faces), nose_offset(face), views)

    def samples_of(self, faces: Sequence[AlignedFace]) -> list[Sample | MsdgrError]:
        """Run the network once on a batch of faces. Return each one's sample, or its refusal."""
        if not faces:
            return []
        backs = [geometry.invert(face.into) for face in faces]
        templates = self.templates_of(
            np.stack([relight(face.pixels, face.nose_offset) for face in faces]), backs
        )
        return [result_or_error(partial(self._sample, *pair)) for pair in zip(faces, templates, strict=True)]

    def templates_of(self, aligned: Pixels, backs: Sequence[Floats]) -> list[Template]:
        """Return the templates of aligned faces (n, 112, 112, 3). `backs` lead from each to its image."""
        rows = zip(*self.network.outputs(aligned), strict=True)
        templates = [self._template(outputs, back) for outputs, back in zip(rows, backs, strict=True)]
        return self._with_patches(templates, aligned) if self._patch_networks else templates

    def _with_patches(self, templates: list[Template], aligned: Pixels) -> list[Template]:
        layout = self.manifest.layout
        visibility = np.array([template.visibility for template in templates]) / 255
        wanted = (needs(without_hidden(visibility), layout) > 0) | self._every_patch
        features = np.zeros((*wanted.shape, templates[0].embedding.size), np.float32)
        for column, patch in enumerate(layout.patches):
            if (rows := wanted[:, column]).any():
                faces = aligned[rows, :, ::-1] if patch.mirrored else aligned[rows]
                features[rows, column] = self._patch_networks[patch.file](faces)
        return [
            replace(template, patches=in_bytes(own)) if own.any() else template
            for template, own in zip(templates, features, strict=True)
        ]

    def template_of(self, aligned: Pixels, back: Floats) -> Template:
        """Return the template of one aligned face."""
        return self.templates_of(aligned[None], [back])[0]

    def assessed(self, aligned: Pixels, into: Floats) -> tuple[Template, Assessment]:
        """Return one aligned face's template and quality. Raise `MsdgrError` if it is too poor to match."""
        template = self.template_of(relight(aligned), geometry.invert(into))
        return template, self._assess(aligned, into, template)

    def blank(self) -> Template:
        return self.template_of(np.zeros((geometry.FACE_SIDE, geometry.FACE_SIDE, 3), np.uint8), np.eye(2, 3))

    def locate(self, template: Template) -> Floats:
        back = template.transform.astype(np.float64)
        patches = [patch.circle for patch in self.manifest.layout.patches]
        circles = np.vstack([np.column_stack([template.places, self._radii]), *patches])
        return np.column_stack(
            [geometry.apply(back, circles[:, :2]), circles[:, 2] * geometry.scale_of(back)]
        )

    def _template(self, outputs: Sequence[Floats], back: Floats) -> Template:
        """Make a template from the network's outputs for one face."""
        embedding, nodes, places, visibility, utility, *parts = outputs
        scales = [nodes[span] for span in self.manifest.layout.spans]
        return Template.rounded(
            self.manifest.id, embedding, scales, places, visibility, back, float(utility), *parts
        )

    def _sample(self, face: AlignedFace, template: Template) -> Sample:
        found = self._assess(face.pixels, face.into, template)
        quality, weakness = min(self._quality(template), found.ceiling), found.weakness
        finest = self.manifest.layout.spans[0]
        if is_covered(face.pixels, template.places[finest].astype(float), template.visibility[finest] / 255):
            quality, weakness = with_cover(quality, weakness)
        quality, views = round(quality, 3), face.liveness_views
        return Sample((template,), face.box, face.face_count, quality, weakness, found.measures, views)

    def _assess(self, aligned: Pixels, into: Floats, template: Template) -> Assessment:
        shown = self._shown(template)
        if shown < MIN_VISIBLE_SHARE:
            raise MsdgrError(Code.LOW_QUALITY, "Too little of the face shows. Uncover it.")
        found = measure(aligned, geometry.scale_of(into), shown)
        if found.ceiling <= 0:
            raise MsdgrError(Code.LOW_QUALITY, found.weakness)
        return found
