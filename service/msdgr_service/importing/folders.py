"""A folder for each person, files named after people, or both."""

import glob
from pathlib import Path

from msdgr.errors import SetupError
from msdgr_service.importing.items import Item

# Anything else is sent, so that a photo in a format that cannot be read is reported and not passed over.
LITTER_NAMES = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found", "icon\r"}
LITTER_SUFFIXES = {
    ".aae", ".csv", ".db", ".docx", ".html", ".identifier", ".ini", ".json", ".lnk", ".log", ".md", ".ods",
    ".tmp", ".tsv", ".txt", ".url", ".xls", ".xlsx", ".xml", ".xmp",
}  # fmt: skip


def _is_litter(path: Path, within: Path) -> bool:
    names = {part.lower() for part in path.relative_to(within).parts}
    return bool(names & LITTER_NAMES) or (path.suffix.lower() in LITTER_SUFFIXES and not path.is_dir())


def read_folder(folder: Path) -> list[Item]:
    def below(home: Path, pattern: str) -> list[Path]:
        # glob leaves out hidden names, and follows links to folders.
        paths = (home / name for name in glob.iglob(pattern, root_dir=home, recursive=True))
        return sorted(path for path in paths if not _is_litter(path, folder))

    items = []
    for entry in below(folder, "*"):
        if not entry.is_dir():
            items.append(Item(entry.stem.strip(), entry))
            continue
        name = entry.name.strip()
        album = [Item(name, path) for path in below(entry, "**/*") if not path.is_dir()]
        items += album or [Item(name, entry, fault="The folder holds no image.")]
    if not items:
        raise SetupError(
            f"{folder} holds no images. Give a folder for each person, or files named after people."
        )
    return items
