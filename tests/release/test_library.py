"""Each release's templates and packs still work in the library and in `msdgr compare`."""

import json
import subprocess

import pytest

from examples.local_service import MSDGR, environment
from msdgr import MsdgrError, Pack, SetupError, Template
from tests.release.comparing import same_global
from tests.release.stored import image, read_json

PACKS = {
    "0.1.0": ["face-2", "iris-1", "iris-gabor-1", "site-face", "site-iris"],
    "0.2.0": ["face-3", "iris-1", "site-face-3", "added"],
}
THRESHOLD = 4  # an FMR of 0.0001


def stored_template(stored, name):
    return Template.from_bytes((stored / f"templates/{name}.safetensors").read_bytes())


@pytest.mark.parametrize(("version", "name"), [(each, name) for each in PACKS for name in PACKS[each]])
def test_a_stored_template_matches_the_same_people(version, name, unpacked):
    stored = unpacked[version]
    pack = Pack(folder if (folder := stored / "packs" / name).exists() else name)
    template = Template.from_bytes(stored_template(stored, name).to_bytes())
    assert template.pack_id == pack.id
    for probe, released in read_json(stored / "scores.json")[name].items():
        found = pack.compare(pack.extract(image(probe)), [template])
        assert found.global_score[0] == same_global(released["global_score"]), probe
        assert (found.score[0] >= THRESHOLD) == (released["score"] >= THRESHOLD), probe


def test_a_program_written_for_the_last_release_runs(unpacked):
    """It uses each attribute that the release's manual lists, and mixes old and new templates."""
    face_pack, old = Pack("face-3"), stored_template(unpacked["0.2.0"], "face-3")
    probe = face_pack.extract(image("masked 5 2"), face="center")
    assert probe.face_count == 1
    assert 0 < probe.quality <= 1
    assert probe.box.x + probe.box.width <= 92
    assert probe.box.y + probe.box.height <= 112
    assert {"eye_distance", "sharpness", "contrast", "visible_share"} <= set(probe.measures)

    found = face_pack.compare(probe, [old, face_pack.extract(image("face 39 1")).template])
    assert (found.score >= THRESHOLD).tolist() == [True, False]
    assert found.shared_score[0] > found.shared_score[1]
    pooled = face_pack.match([probe], [old])
    assert (pooled.score >= THRESHOLD, list(pooled.frames), pooled.reference) == (True, [0], 0)

    explanation = face_pack.explain(probe, old)
    kept = [pair for pair in explanation.node_pairs if pair.kept]
    mean = sum(pair.weight * pair.similarity for pair in kept) / sum(pair.weight for pair in kept)
    assert mean == pytest.approx(found.graph_score[0], abs=1e-3)
    first = explanation.node_pairs[0]
    assert (first.scale, first.node) == ("small", 0)
    assert all(circle.radius > 0 and circle.x > 0 < circle.y for circle in (first.probe, first.reference))
    regions = {region.name: region for region in explanation.regions}
    assert (regions["left_eye"].visible, regions["mouth"].visible) == (True, False)
    assert regions["left_eye"].score > 0.5
    assert regions["left_eye"].contribution > explanation.base == 0

    with pytest.raises(MsdgrError) as caught:
        face_pack.extract(b"not an image")
    assert (caught.value.code, bool(caught.value.detail)) == ("bad_image", True)
    with pytest.raises(SetupError):
        Pack("no-such-pack", device="cpu", threads=1)


def test_a_program_that_stored_templates_of_an_older_default_is_told_their_pack(unpacked, face_pack):
    old, probe = stored_template(unpacked["0.1.0"], "face-2"), face_pack.extract(image("face 5 2"))
    with pytest.raises(ValueError, match=r"face-2.*by its id"):
        face_pack.compare(probe, [old])
    with pytest.raises(ValueError, match=r"face-2.*by its id"):
        face_pack.match([probe], [old])


def test_the_compare_command_takes_a_user_s_pack(unpacked, tmp_path):
    stored = unpacked["0.2.0"]
    for name in ("face 5 1", "face 5 2"):
        (tmp_path / name).write_bytes(image(name))
    command = [MSDGR, "compare", "face 5 2", "face 5 1", "--json", "--pack", stored / "packs/added"]
    answer = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment(), timeout=120))
    released = read_json(stored / "scores.json")["added"]["face 5 2"]
    assert (answer["match"], answer["fmr"], answer["threshold"]) == (True, 1e-4, pytest.approx(THRESHOLD))
    assert answer["scores"]["global"] == same_global(released["global_score"])
    assert len(answer["explanation"]["node_pairs"]) == 112
