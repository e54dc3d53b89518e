"""A folder of identities: `<person>/<photo>`.

People named `family+member` are relatives of others of that family, and never their impostors.
A photo whose name starts with `masked` or `sunglasses` shows that cover.
"""

import glob
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from msdgr.capture.decoding import FORMATS
from msdgr.errors import Code, MsdgrError

COVERS = ("bare", "masked", "sunglasses")


@dataclass(frozen=True)
class Photo:
    path: Path
    person: int
    family: int
    cover: int  # an index into COVERS


def images_in(folder: Path) -> list[Path]:
    """The image files at any depth below a folder, sorted, without hidden ones."""
    suffixes = {suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS}
    # Unlike Path.rglob, glob follows links to folders, and data sets are often split by links.
    paths = (folder / name for name in glob.iglob("**/*", root_dir=folder, recursive=True))
    return sorted(path for path in paths if path.suffix.lower() in suffixes)


def read_folder(folder: Path) -> list[Photo]:
    photos = []
    families: dict[str, int] = {}
    for person, home in enumerate(sorted(folder.glob("[!.]*/"))):
        family = families.setdefault(home.name.partition("+")[0], len(families))
        for path in images_in(home):
            named = (i for i, cover in enumerate(COVERS) if path.name.lower().startswith(cover))
            photos.append(Photo(path, person, family, next(named, 0)))
    if not photos:
        raise MsdgrError(Code.INVALID_REQUEST, f"{folder} holds no photos. Lay them out as <person>/<photo>.")
    return photos
