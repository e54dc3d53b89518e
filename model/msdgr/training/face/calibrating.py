"""Fits a face pack's calibration, on photos as they are and on covered and spoiled copies of them."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from msdgr.arrays import Pixels
from msdgr.capture import geometry
from msdgr.evaluation.captures import with_progress
from msdgr.evaluation.population import Population
from msdgr.fitting.crowding import fit_clusters, with_flaws
from msdgr.matching.crowding import Clusters
from msdgr.packs.face import FaceExtractor
from msdgr.training.common.degrade import blend, compressed, spoil
from msdgr.training.common.packing import fit_pack_calibration
from msdgr.training.face.batches import Lessons
from msdgr.training.face.photos import FaceSet
from msdgr.training.face.views import FaceViews

# Crowding explains only part of the difference between groups. This margin is for the hardest of them.
MARGIN = 1.1


def clusters_among(train: FaceSet, lessons: Lessons) -> Clusters | None:
    """Take the training people as the reference population, one photo each. Return None if they are few."""
    firsts = np.unique(train.person, return_index=True)[1]
    return fit_clusters(lessons.photos.numpy(force=True)[firsts])


def fit_face_pack_calibration(
    folder: Path, extractor: FaceExtractor, validation: FaceViews, calibration: FaceViews,
    clusters: Clusters | None, graph_share: tuple[float, float] | None = None,
) -> None:  # fmt: skip
    """Fit and write the calibration."""
    chosen_on, fitted_on = population(extractor, validation), population(extractor, calibration, flaws=True)
    fit_pack_calibration(
        folder, chosen_on, fitted_on, graph_share, clusters and with_flaws(clusters, fitted_on), MARGIN
    )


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

    # Not every stored template has all of its patches, so two in three get only the one that they need.
    extractors = (extractor, *[extractor.for_probes()] * 2)
    templates = [
        [extractors[row % 3].template_of(seen(row), np.eye(2, 3))]
        for row in with_progress(range(len(photo)), "Making templates to calibrate on")
    ]
    plain = (np.arange(len(photo)) < len(faces)) & (faces.cover[photo] == 0)
    return Population(templates, faces.person[photo], faces.family[photo], photo, plain, flaw)
