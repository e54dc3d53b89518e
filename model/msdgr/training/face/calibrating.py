"""Fits a face pack's calibration, on photos as they are and on covered and spoiled copies of them."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from msdgr.arrays import Pixels
from msdgr.capture import geometry
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.population import Population
from msdgr.fitting.kinds import fit_kinds, with_flaws
from msdgr.matching.kinds import Kinds
from msdgr.packs.face import FaceExtractor
from msdgr.training.common.degrade import blend, compressed, spoil
from msdgr.training.common.packing import fit_pack_calibration
from msdgr.training.face.batches import Lessons
from msdgr.training.face.photos import FaceSet
from msdgr.training.face.views import FaceViews

POOR_SHARE = 0.25


def fit_face_pack_calibration(
    folder: Path, extractor: FaceExtractor, train: FaceSet, lessons: Lessons, validation: FaceViews,
    calibration: FaceViews, known: Kinds | None,
) -> None:  # fmt: skip
    """Fit and write the calibration. `known` is used if the training people are too few to find kinds."""
    chosen_on, fitted_on = population(extractor, validation), population(extractor, calibration, flaws=True)
    # The copies with flaws are left out. Kinds that were fitted on them let more blurred strangers match.
    unflawed = fitted_on.take(np.arange(len(calibration.faces) + len(calibration.faces.bare)))
    kinds = kinds_among(train, lessons, chosen_on, unflawed) or known
    fit_pack_calibration(folder, chosen_on, fitted_on, kinds=kinds and with_flaws(kinds, fitted_on))


def kinds_among(train: FaceSet, lessons: Lessons, *others: Population) -> Kinds | None:
    """Find kinds among two photos of each training person and poor captures, which form their own kinds."""
    first_two = np.arange(len(train)) - np.searchsorted(train.person, train.person) < 2
    templates = sorted(
        (views[0] for people in others for views in people.views), key=lambda each: each.utility
    )
    poor = [each.embedding for each in templates[: int(POOR_SHARE * len(templates))]]
    return fit_kinds(np.vstack([lessons.photos.numpy(force=True)[first_two], *poor]))


def _worse(views: FaceViews, index: int) -> Pixels:
    """Return a face that is covered, spoiled or both."""
    faces, rng = views.faces, views.rng
    kind, wide = rng.random(), np.ascontiguousarray(faces.crops[index, ..., :3])
    if kind < 0.72:
        wide, _ = views.covered(wide, faces.points[index])
    face = geometry.warp(wide, views.misalignment(2), geometry.FACE_SIDE)
    if kind < 0.5:
        return face
    if rng.random() < 0.4:
        return spoil(face, rng, 0.12)
    side = int(rng.integers(14, 30))
    return cv2.resize(cv2.resize(face, (side, side), interpolation=cv2.INTER_AREA), face.shape[:2])


def _soft(views: FaceViews, index: int) -> Pixels:
    """Return a face that is out of focus or far away, but usually not so much that it would be refused."""
    rng, wide = views.rng, np.ascontiguousarray(views.faces.crops[index, ..., :3])
    face = geometry.warp(wide, views.misalignment(2), geometry.FACE_SIDE)
    if rng.random() < 0.5:
        soft = cv2.GaussianBlur(face, (0, 0), rng.uniform(1.8, 3))
    else:
        side = int(rng.integers(26, 40))
        soft = cv2.resize(face, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(compressed(soft, int(rng.integers(60, 90))), face.shape[:2])


def _wearing(cover: str, views: FaceViews, index: int) -> Pixels:
    """Return a face with a mask or sunglasses put on it."""
    layer = views.occluders.draw_cover(views.rng, cover, views.faces.points[index, :5])
    wide = blend(views.faces.crops[index, ..., :3], layer[..., :3], layer[..., 3])
    return geometry.warp(wide, views.misalignment(2), geometry.FACE_SIDE)


# The ways to alter a photo, by `Population.flaw`. The first adds any cover or damage, and is not one flaw.
ALTERATIONS = (_worse, _soft, partial(_wearing, "masked"), partial(_wearing, "sunglasses"))
FLAW_TURNS = (1, 2, 3, 1, 2)  # photos get their flaws in this order


def population(extractor: FaceExtractor, views: FaceViews, flaws: bool = False) -> Population:
    """Make a template of every face, and of a covered or spoiled copy of each bare one.

    With `flaws`, each bare face gets a second copy: blurred, masked or with sunglasses.
    """
    faces = views.faces
    photo = np.concatenate([np.arange(len(faces)), *[faces.bare] * (1 + flaws)])
    flaw = np.zeros(len(photo), int)
    if flaws:
        flaw[len(faces) + len(faces.bare) :] = np.resize(FLAW_TURNS, len(faces.bare))

    def seen(row: int) -> Pixels:
        return faces.aligned(photo[row]) if row < len(faces) else ALTERATIONS[flaw[row]](views, photo[row])

    templates = [
        [extractor.template_of(seen(row), np.eye(2, 3))]
        for row in with_progress(range(len(photo)), "Making templates to calibrate on")
    ]
    plain = (np.arange(len(photo)) < len(faces)) & (faces.cover[photo] == 0)
    return Population(templates, faces.person[photo], faces.family[photo], photo, plain, flaw)
