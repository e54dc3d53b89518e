"""Run the manual's `sh` and `python` blocks as a reader would, page by page, and check its links."""

import os
import re
import subprocess
import sys

import pytest

from examples.local_service import MSDGR, environment, local_service
from examples.orl import encoded, orl
from examples.video import printed, scene
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PHOTOS = {"ann-1.jpg": (5, 1), "ann-2.jpg": (5, 2), "bob.jpg": (39, 1), "staff/ann/1.jpg": (5, 1)}


def page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=page_name)
def test_a_page_s_commands_work(page, tmp_path):
    (tmp_path / "staff/ann").mkdir(parents=True)
    for name, photo in PHOTOS.items():
        (tmp_path / name).write_bytes(encoded(orl(*photo), "JPEG", quality=95))
    scene((printed(orl(5, 2)), 0.5, 0.5)).save(tmp_path / "picture.jpg")
    (tmp_path / "staff.csv").write_text("subject_id,image\nbob,bob.jpg\n")
    (tmp_path / "msdgr-data").symlink_to("data")
    with local_service(tmp_path) as service:
        url = str(service.rest.base_url)
        path = f"{MSDGR.parent}{os.pathsep}{os.environ['PATH']}"
        env = environment(MSDGR_URL=url, MSDGR_API_KEY=service.key, PATH=path)
        for language, code in BLOCK.findall(page.read_text()):
            program = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
            command = [*program, "-c", code.replace("http://127.0.0.1:8000", url)]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_a_page_s_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
