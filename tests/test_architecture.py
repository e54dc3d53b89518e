import re

from tests.support import ROOT


def test_every_file_that_the_architecture_page_names_exists():
    paths = re.findall(
        r"`([\w/]+\.py)`", (ROOT / "docs/reference/architecture.md").read_text(encoding="utf-8")
    )
    folders = (ROOT, ROOT / "service/msdgr_service")
    assert paths
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
