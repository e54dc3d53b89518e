"""The work folder of a training run, which holds its caches and checkpoints."""

from collections.abc import Iterable
from pathlib import Path

from msdgr.errors import SetupError
from msdgr.evaluation.folders import images_in
from msdgr.packs.manifest import digest


def claim_work_folder(work: Path, data: Path, parts: Iterable[str], *settings: object) -> None:
    """Make the folder, or refuse it if it holds a run with other images or other settings.

    `parts` names the folders in `data` that the run reads. A setting that is a file counts by its content.
    """
    listing = [digest(each.read_bytes()) if isinstance(each, Path) else each for each in settings]
    images = (path for part in parts for path in images_in(data / part))
    listing += [(str(path.relative_to(data)), path.stat().st_size) for path in images]
    mark, fingerprint = work / "job.txt", digest(ascii(listing).encode())
    if mark.exists() and mark.read_text() != fingerprint:
        raise SetupError(f"{work} holds a run on other data or models. Delete it, or give another --work.")
    work.mkdir(parents=True, exist_ok=True)
    mark.write_text(fingerprint)
