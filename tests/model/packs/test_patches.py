"""The patches of the default face pack: what they see, when they run, and what they add."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from msdgr.arrays import unit
from msdgr.matching.calibration import Calibration
from msdgr.matching.graph import Stack
from msdgr.matching.layout import HIDDEN_WEIGHT, Layout
from msdgr.matching.matcher import compare, score_table
from msdgr.matching.pooling import Probe
from msdgr.matching.search import match_person
from msdgr.matching.template import Template
from msdgr.nn.patch import OUTLINES
from msdgr.packs.extractor import Box, Sample
from tests.support import face

NAMES = ("upper_face", "right_half", "left_half")
PEOPLE = range(1, 13)
# The part of an aligned face that is hidden, by the patch that avoids it.
COVERS = {"upper_face": np.s_[66:], "right_half": np.s_[:, 58:], "left_half": np.s_[:, :54]}


def inside(name):
    corners = np.array(OUTLINES["upper" if name == "upper_face" else "half"], np.int32)
    flags = cv2.fillPoly(np.zeros((112, 112), np.uint8), [corners], 1) > 0
    return flags[:, ::-1] if name == "left_half" else flags


def template(extractor, person, photo=1, cover=None):
    pixels = extractor.capture(face(person, photo)).pixels.copy()
    if cover:
        pixels[COVERS[cover]] = (150, 195, 225)
    return extractor.template_of(pixels, np.eye(2, 3))


def sample(made):
    return Sample((made,), Box(0, 0, 112, 112), 1, 1, "")


@pytest.fixture(scope="module")
def references(face_pack):
    return [template(face_pack.extractor, person) for person in PEOPLE]


@pytest.mark.parametrize("name", NAMES)
def test_a_patch_depends_only_on_its_own_pixels(face_pack, name):
    assert tuple(patch.name for patch in face_pack.manifest.layout.patches) == NAMES
    ours, other = (face_pack.extractor.capture(face(person)).pixels for person in (1, 20))
    noise, own = (
        np.random.default_rng(0).integers(256, size=ours.shape, dtype=np.uint8),
        inside(name)[..., None],
    )

    def feature(pixels):
        return face_pack.extractor.template_of(pixels, np.eye(2, 3)).patches[NAMES.index(name)]

    for outside in (other, noise):
        assert np.array_equal(feature(np.where(own, ours, outside)), feature(ours))
    changed_inside = unit(np.array([feature(np.where(own, other, ours)), feature(ours)], float))
    assert changed_inside[0] @ changed_inside[1] < 0.5


def test_a_reference_gets_every_patch_and_a_probe_only_the_one_that_it_needs(face_pack, references):
    assert references[0].patches.any(1).all()
    for_probes = face_pack.extractor.for_probes()
    assert template(for_probes, 1).patches is None
    for name in NAMES:
        assert template(for_probes, 1, cover=name).patches.any(1).tolist() == [each == name for each in NAMES]


@pytest.mark.parametrize("stored_with_patches", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_a_patch_sets_a_covered_person_further_from_strangers(
    face_pack, references, name, stored_with_patches
):
    probes = [[template(face_pack.extractor.for_probes(), person, 2, name)] for person in PEOPLE]
    stored = references if stored_with_patches else [replace(each, patches=None) for each in references]
    table, own = (
        score_table(probes, Stack.of(stored), face_pack.manifest.layout),
        np.eye(len(PEOPLE), dtype=bool),
    )

    def separation(patch_share):
        raw = table.raw(face_pack.calibration.pairs.graph_share, patch_share)
        return (raw[own].mean() - raw[~own].mean()) / raw[~own].std()

    assert separation(face_pack.calibration.pairs.patch_share) > separation(0)


def test_the_explanation_lists_the_patch_that_counted_and_adds_up(face_pack, references):
    probe = sample(template(face_pack.extractor, 1, 2, "upper_face"))
    found, explanation = face_pack.compare(probe, references[:1]), face_pack.explain(probe, references[0])
    regions = {region.name: region for region in explanation.regions}
    assert regions.keys() & set(NAMES) == {"upper_face"}
    assert max(regions.values(), key=lambda region: region.contribution).name == "upper_face"
    total = explanation.base + sum(region.contribution for region in explanation.regions)
    assert (total, explanation.base) == pytest.approx((found.raw[0], 0), abs=1e-5)
    kept = [pair for pair in explanation.node_pairs if pair.kept]
    assert (kept[-1].scale, kept[-1].region) == ("large", "upper_face")
    mean = np.average([pair.similarity for pair in kept], weights=[pair.weight for pair in kept])
    assert mean == pytest.approx(found.graph_score[0], abs=1e-5)
    plain_cosine = np.dot(*unit(np.array([probe.template.embedding, references[0].embedding], float)))
    assert found.global_score[0] == pytest.approx(plain_cosine, abs=1e-5)
    calibration = face_pack.calibration.pairs
    table = score_table(
        [probe.views], Stack.of(references[:1]), face_pack.manifest.layout, calibration.clusters
    )
    assert table.calibrated(calibration)[0] == pytest.approx(found.score, abs=1e-4)


def test_two_bare_faces_are_compared_without_patches(face_pack, references):
    probe = sample(template(face_pack.extractor, 1, 2))
    scores = face_pack.compare(probe, [references[0], replace(references[0], patches=None)]).score
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    assert len(face_pack.explain(probe, references[0]).node_pairs) == 112


def test_templates_with_and_without_patches_are_stored_and_read_together(face_pack, references):
    mixed = [replace(each, patches=None) if place % 3 else each for place, each in enumerate(references)]
    stored = [each.to_bytes() for each in mixed]
    assert np.array_equal(Template.from_bytes(stored[0]).patches, references[0].patches)
    read, expected = Stack.of_stored(stored, face_pack.id), Stack.of(mixed)
    for name in ("embeddings", "parts", "patches", "visibility"):
        assert np.allclose(getattr(read, name), getattr(expected, name))
    assert read.patches.any((1, 2)).tolist() == [place % 3 == 0 for place in range(len(mixed))]


def test_an_older_calibration_gets_the_weight_of_hidden_regions_that_it_was_fitted_with(
    face_pack, references
):
    layout, today = face_pack.manifest.layout, face_pack.calibration.pairs
    assert today.hidden_weight == layout.hidden_weight != HIDDEN_WEIGHT
    older = Calibration.model_validate(today.model_dump(by_alias=True, exclude={"hidden_weight"}))
    old_layout = Layout.model_validate(layout.model_dump(exclude={"hidden_weight"}))
    probe = [template(face_pack.extractor, 1, 2, "upper_face")]
    wanted = compare(probe, references[:1], old_layout, older).score[0]
    assert compare(probe, references[:1], layout, older).score[0] == wanted
    assert match_person(Probe.of([probe], layout, older), references[:1]).score == pytest.approx(
        wanted, abs=1e-4
    )
    assert abs(compare(probe, references[:1], layout, today).score[0] - wanted) > 0.01
