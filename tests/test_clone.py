"""A clone that git makes with Windows's settings has the same bytes as any other."""

import shutil
import subprocess

from msdgr import Pack
from msdgr.packs.pack import embedded_ids
from tests.support import ROOT

PACKS = "model/msdgr/packs/embedded"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_clone_with_autocrlf_loads_the_packs_and_keeps_the_release_s_files(tmp_path):
    def git(*arguments):
        settings = ["-c", "core.autocrlf=true", "-c", "core.compression=0"]
        subprocess.run(["git", *settings, *arguments], cwd=source, check=True, capture_output=True)

    source, clone, folders = tmp_path / "source", tmp_path / "clone", [PACKS, "tests/release/2686278", ".ci"]
    for folder in folders:
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / ".gitattributes", source)
    git("init")
    git("add", ".")
    git("checkout-index", "--all", f"--prefix={clone}/")

    for pack_id in embedded_ids():
        assert Pack(clone / PACKS / pack_id).id == pack_id
    for folder in folders:
        ours, theirs = contents(ROOT / folder), contents(clone / folder)
        assert [name for name in ours if ours[name] != theirs[name]] == []
