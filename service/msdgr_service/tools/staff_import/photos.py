"""Read the image files that a list names."""

import hashlib
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from msdgr.capture.limits import MAX_BYTES
from msdgr_service.tools.staff_import.items import Item, Refusal

READERS, FILES_IN_A_TASK = 4, 100
NO_FILE = "There is no such file. Paths in a list are relative to that file's folder."


class PhotoFinder:
    """Finds files as Windows and macOS do, where a name's case and its Unicode form do not matter."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._names_in = folder, cache(_names_in)

    def find(self, cell: str) -> Path:
        """Return the file that the cell names. If there is none, or several, return the path as it is."""
        given = self._folder / cell.replace("\\", "/")
        return given if os.path.exists(given) else self._alike(given) or given

    def _alike(self, path: Path) -> Path | None:
        if path == path.parent or os.path.exists(path):
            return path
        parent = self._alike(path.parent)
        names = self._names_in(parent).get(_folded(path.name), []) if parent else []
        return parent / names[0] if parent and len(names) == 1 else None


def _names_in(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError, ValueError):
        for each in folder.iterdir():
            names[_folded(each.name)].append(each.name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def read_photo(item: Item) -> bytes | Refusal:
    """Return the bytes of the item's image, or why they cannot be sent."""
    try:
        if not (item.image and item.image.is_file()):
            return Refusal(item, "bad_image", NO_FILE)
        if item.image.stat().st_size > MAX_BYTES:
            return Refusal(item, "too_large", "The image is over 20 MiB. Compress it or scale it down.")
        return item.image.read_bytes()
    except OSError as error:
        return Refusal(item, "bad_image", f"The file cannot be read: {error.strerror}.")


def hash_photos(items: list[Item]) -> list[str | Refusal]:
    """Return the SHA-256 of each item's image, which is how the service knows an enrolled image."""

    def hashes(some: Iterable[Item]) -> list[str | Refusal]:
        photos = map(read_photo, some)
        return [each if isinstance(each, Refusal) else hashlib.sha256(each).hexdigest() for each in photos]

    tasks = (items[start : start + FILES_IN_A_TASK] for start in range(0, len(items), FILES_IN_A_TASK))
    with ThreadPoolExecutor(READERS) as pool:
        return list(chain.from_iterable(pool.map(hashes, tasks)))


def files_by_hash(items: list[Item]) -> dict[str, Path]:
    """Return the image files that can be read, by their SHA-256."""
    hashed = zip(items, hash_photos(items), strict=True)
    return {found: item.image for item, found in hashed if isinstance(found, str) and item.image}
