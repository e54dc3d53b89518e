"""`msdgr evaluate`, `calibrate` and `publish`."""

import json
import re
import shutil
import subprocess
import xml.etree.ElementTree
from base64 import b64decode
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from examples.local_service import MSDGR, environment, local_service
from examples.orl import orl
from msdgr import Pack
from msdgr.evaluation.metrics import Scores
from msdgr.packs.pack import NEWEST, pack_folder
from tests.service.clients import Rest
from tests.support import eye, face, score, shared

HOSTILE = "<script>$\\x$ _a"


def run(folder, *arguments, **variables):
    command = [MSDGR, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=environment(**variables), capture_output=True, text=True, timeout=600
    )


def write_photos(folder, people, photos):
    for person in range(1, people + 1):
        (folder / f"site/p{person}").mkdir(parents=True)
        for photo in range(1, photos + 1):
            orl(person, photo).save(folder / f"site/p{person}/{photo}.png")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.images += [dict(attributes)["src"]] if tag == "img" else []

    def handle_data(self, data):
        self.text += data


def test_a_folder_is_measured_by_group_with_failures_as_misses_and_then_from_the_cache(tmp_path):
    face_pack = Pack("face")
    write_photos(tmp_path, people=8, photos=3)
    Image.new("L", (92, 112)).save(tmp_path / "site/p1/4.png")
    (tmp_path / "site/p2/4.png").write_text("not a picture")
    rows = [f"p{n},{HOSTILE if n < 5 else 'day' if n < 8 else 'alone'}" for n in range(1, 9)]
    (tmp_path / "groups.csv").write_text("\n".join(["subject_id,group", *rows]))
    first, second = (run(tmp_path, "evaluate", "site", "--groups", "groups.csv", "--json") for _ in range(2))
    assert first.returncode == 0, first.stderr
    assert "0 of them from the cache" in first.stderr
    assert "26 of them from the cache" in second.stderr
    assert first.stdout == second.stdout == (tmp_path / "msdgr-report/report.json").read_text()

    report = json.loads(first.stdout)
    samples = [face_pack.extract(face(person, photo)) for person in range(1, 9) for photo in (1, 2, 3)]
    table = np.array([face_pack.compare(each, [s.template for s in samples]).score for each in samples])
    same, pairs = np.arange(24)[:, None] // 3 == np.arange(24) // 3, np.tri(24, k=-1, dtype=bool)
    wanted = Scores(np.append(table[pairs & same], [-np.inf] * 6), table[pairs & ~same])
    assert report["refusals"] == {"no_face": 1, "bad_image": 1}
    assert report["failure_to_capture"]["value"] == pytest.approx(2 / 26)
    assert report["verification"]["eer"]["value"] == pytest.approx(wanted.eer())
    assert report["verification"]["tar_at_fmr"].keys() == {"0.1"}  # 252 impostor pairs support no more
    rank_1 = report["identification"]["rank"]["1"]
    assert rank_1["low"] < rank_1["value"] == pytest.approx(16 / 18)
    assert report["identification"]["shortlist_recall"]["value"] == 1
    assert report["groups"]["day"]["verification"]["impostor_pairs"] == 27
    assert "verification" not in report["groups"]["alone"]
    assert report["worst"]["impostors"][0]["score"] == pytest.approx(wanted.impostor.max(), abs=2e-3)

    page = Page((tmp_path / "msdgr-report/report.html").read_text())
    assert HOSTILE in page.text
    assert "script" not in page.tags
    assert all(address.startswith("data:image/") for address in page.images)
    det, histograms, cmc = (
        "".join(xml.etree.ElementTree.fromstring(b64decode(a.partition(",")[2])).itertext())
        for a in page.images[:3]
    )
    assert HOSTILE in det
    assert "genuine" in histograms
    assert "rank" in cmc


def test_the_summary_shows_each_group_and_only_the_owner_can_read_the_report(tmp_path, quick_msdgr):
    write_photos(tmp_path, people=5, photos=2)
    Image.new("L", (92, 112)).save(tmp_path / "site/p5/2.png")
    (tmp_path / "groups.csv").write_text("subject_id,group\n" + "".join(f"p{n},g{n}\n" for n in range(1, 6)))
    (out := tmp_path / "msdgr-report").mkdir()
    (out / "report.html").write_text("An older report, which everybody could read.")
    (out / "report.html").chmod(0o644)

    summary = quick_msdgr("evaluate", "site", "--groups", "groups.csv", "--no-cache", "--jobs", 1).stdout
    names = [name for row in re.findall(r"^ +(\S.*)", summary, re.MULTILINE) for name in row.split()]
    failures = [rate for row in re.findall("not captured(.*)", summary) for rate in row.split()[::2]]
    expected = {"everybody": 10, "g1": 0, "g2": 0, "g3": 0, "g4": 0, "g5": 50}
    assert dict(zip(names, map(float, failures), strict=True)) == expected
    modes = {file.name: file.stat().st_mode & 0o777 for file in out.iterdir()}
    assert modes == {"report.html": 0o600, "report.json": 0o600}


@pytest.mark.parametrize("way", ["full", "paper"])
def test_a_pairs_file_is_measured_in_its_folds(tmp_path, way):
    for person in (3, 9, 39):
        (tmp_path / f"p{person}").mkdir()
        for photo in (1, 2):
            orl(person, photo).save(tmp_path / f"p{person}/p{person}_000{photo}.png")
    (tmp_path / "pairs.txt").write_text("2 1\np3 1 2\np3 1 p9 1\np3 2 1\np9 2 p39 2\n")
    done = run(tmp_path, "evaluate", "pairs.txt", "--score", way, "--no-cache", "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["verification"]
    assert (found["genuine_pairs"], found["impostor_pairs"], found["eer"]["value"]) == (2, 2, 0)
    assert found["accuracy"] >= 0.75
    assert bool(found["at_stated_fmr"]) == (way == "full")
    assert not (tmp_path / "msdgr-cache").exists()


def test_covered_probes_are_also_measured_against_bare_references(tmp_path):
    done = run(tmp_path, "evaluate", shared("data/mfr2-sample"), "--json")
    masked = json.loads(done.stdout)["covers"]["masked"]
    assert masked["images"] == len(list(shared("data/mfr2-sample").glob("*/masked*")))
    assert masked["identification"]["rank"]["1"]["value"] > 0.85


def test_irises_are_measured_too_and_the_wrong_modality_is_named(tmp_path):
    for number, name in enumerate(["ann/left", "ann/right", "bob/left", "bob/right"]):
        (tmp_path / "eyes" / name).mkdir(parents=True)
        for photo in range(5):
            (tmp_path / "eyes" / name / f"{photo}.png").write_bytes(eye(number, photo))
    done = run(tmp_path, "evaluate", "eyes", "--modality", "iris", "--templates", 2, "--json")
    searches = json.loads(done.stdout)["identification"]
    assert (searches["subjects"], searches["probes"], searches["rank"]["1"]["value"]) == (4, 12, 1)
    write_photos(tmp_path, people=2, photos=2)
    assert "Lower --templates" in run(tmp_path, "evaluate", "site", "--templates", 2).stderr
    wrong = run(tmp_path, "evaluate", "site", "--modality", "iris")
    assert wrong.returncode == 1
    assert "--modality" in wrong.stderr


def test_a_site_s_calibration_makes_its_rates_true_and_is_published_and_taken_back(tmp_path):
    write_photos(tmp_path, people=30, photos=5)
    done = run(tmp_path, "calibrate", "site", "--out", "ours")
    assert done.returncode == 0, done.stderr
    assert "support an fmr down to 0.01." in done.stdout  # 435 pairs of people
    assert "FAPSM: rank-1" in done.stdout

    with local_service(tmp_path) as service:
        rest, served = Rest(service, "door"), []
        rest.enroll("ann", face(39))
        for pack in ("face", "ours", "face"):
            assert run(tmp_path, "publish", pack, "--data-dir", "data").returncode == 0
            served.append(rest.verify(face(39, 2), subject_id="ann")["score"])
        assert "No gallery uses that pack" in run(tmp_path, "publish", "face-2", "--data-dir", "data").stdout

    ours = Pack(tmp_path / "ours")
    embedded, calibrated = (score(pack, face(39, 2), face(39)) for pack in (Pack("face"), ours))
    assert ours.id == NEWEST["face"]
    assert abs(embedded - calibrated) > 0.1
    assert served == pytest.approx([embedded, calibrated, embedded], abs=1e-3)
    measured = json.loads(run(tmp_path, "evaluate", "site", "--pack", "ours", "--json").stdout)
    assert measured["verification"]["at_stated_fmr"]["0.01"]["fmr"]["value"] == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("out", "cause"),
    [("ours", "at least 15 people"), ("site", "other files"), (pack_folder("face"), "would change")],
)
def test_a_calibration_that_would_mislead_or_overwrite_is_refused(tmp_path, out, cause):
    write_photos(tmp_path, people=3, photos=2)
    done = run(tmp_path, "calibrate", "site", "--out", out)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (tmp_path / "ours").exists()


def test_a_name_that_could_be_two_packs_is_not_published(tmp_path):
    shutil.copytree(pack_folder("face"), tmp_path / "face")
    assert "write ./face" in run(tmp_path, "publish", "face").stderr
