"""Read a folder to import. It has a folder for each person, files that are named after people, or both."""

import glob
from pathlib import Path

from msdgr.errors import SetupError
from msdgr_service.tools.staff_import.items import Item

# These are known not to be photos. Every other file is sent, so a photo in an unknown format is reported.
IGNORED_NAMES = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found", "icon\r"}
IGNORED_SUFFIXES = {
    ".aae", ".csv", ".db", ".docx", ".html", ".identifier", ".ini", ".json", ".lnk", ".log", ".md", ".ods",
    ".tmp", ".tsv", ".txt", ".url", ".xls", ".xlsx", ".xml", ".xmp",
}  # fmt: skip


def _is_ignored(path: Path, within: Path) -> bool:
    names = {part.lower() for part in path.relative_to(within).parts}
    return bool(names & IGNORED_NAMES) or (path.suffix.lower() in IGNORED_SUFFIXES and not path.is_dir())


def read_folder(folder: Path) -> list[Item]:
    """Return an item for each image in the folder, and one with a problem for each empty subfolder."""

    def below(home: Path, pattern: str) -> list[Path]:
        # glob leaves out hidden names, and follows links to folders.
        paths = (home / name for name in glob.iglob(pattern, root_dir=home, recursive=True))
        return sorted(path for path in paths if not _is_ignored(path, folder))

    items = []
    for entry in below(folder, "*"):
        if not entry.is_dir():
            items.append(Item(entry.stem.strip(), entry))
            continue
        name = entry.name.strip()
        images = [Item(name, path) for path in below(entry, "**/*") if not path.is_dir()]
        items += images or [Item(name, entry, problem="The folder contains no images.")]
    if not items:
        raise SetupError(
            f"{folder} contains no images. Put a folder for each person in it, or files named after people."
        )
    return items
