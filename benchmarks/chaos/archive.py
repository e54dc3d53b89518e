"""Makes the export of a large gallery, which gives the backup commands some work."""

from pathlib import Path

from benchmarks.chaos.sites import empty_site
from benchmarks.chaos.writes import photo
from benchmarks.speed.galleries import fill
from msdgr import Pack


def make_archive(folder: Path, size: int, passphrase: str) -> Path:
    """Return an export with `size` synthetic subjects in the gallery `default`."""
    pack = Pack("face")
    first, *others = (pack.extract(photo(person)).template for person in range(1, 41))
    fill(pack, folder / "data", [first], others, size)
    with empty_site(folder, passphrase) as site:
        site.run("export", folder / "archive.msdgr")
    return folder / "archive.msdgr"
