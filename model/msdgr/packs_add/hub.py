"""Finds an ONNX model: by its name in the catalogue, in a file or a folder, or on the Hugging Face Hub."""

import logging
import posixpath
import re
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import onnx
from google.protobuf.message import DecodeError
from huggingface_hub.utils.tqdm import tqdm

from msdgr.errors import SetupError
from msdgr.packs.manifest import FILE_NAME, digest
from msdgr.packs_add.catalogue import CATALOGUE

log = logging.getLogger(__name__)

ADDRESS = re.compile(
    r"(?:hf://|(?:https://)?huggingface\.co/)?(?P<repository>\w[\w.-]*/\w[\w.-]*)"
    r"(?:/(?:(?:resolve|blob)/(?P<revision>[^/]+)/)?(?P<file>.+\.onnx))?/?(?:\?download=true)?"
)


class _Progress(tqdm):
    """The hub's progress bar. Unlike the original, it also shows when the output is not a terminal."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings | {"disable": False, "mininterval": 1})  # type: ignore[no-untyped-call]


def model_file(source: str) -> Path:
    """Return the file of a model, which is downloaded if necessary.

    `source` is a name from the catalogue, a path, or OWNER/REPOSITORY[/FILE]. `#SHA256` may follow, and is
    then checked. A file of the catalogue is always checked, whether it is given by name or by address.
    """
    place, _, wanted = (source, "", "") if Path(source).exists() else source.partition("#")
    if not _holds_a_model(Path(place)):
        link = ADDRESS.fullmatch(place)
        address = (
            f"{link['repository']}/{link['file']}" if link and link["revision"] in (None, "main") else ""
        )
        for entry in CATALOGUE:
            if place.lower() == entry.name or address.lower() == entry.address.lower():
                place, wanted = entry.address, wanted or entry.sha256
    if (path := Path(place)).is_dir():
        path = path / _the_one([str(file.relative_to(path)) for file in path.rglob("*.onnx")], place)
    elif not path.exists():
        path = _downloaded(place)
    found = digest(path.read_bytes())
    if wanted and found != wanted.lower():
        raise SetupError(
            f"{place} has the SHA-256 {found}, not {wanted}, so it is not used. "
            f"If the file is damaged, delete {path.resolve()} and get it again."
        )
    log.info("%s has the SHA-256 %s", place, found)
    return path


def _holds_a_model(path: Path) -> bool:
    """Say whether a path is a model or its folder. A pack's folder often has the name of its model."""
    return path.is_file() or (not (path / FILE_NAME).exists() and any(path.rglob("*.onnx")))


def _the_one(files: list[str], place: str) -> str:
    if len(files) != 1:
        raise SetupError(
            f"{place} has {len(files)} ONNX files. Name one: {', '.join(sorted(files)) or 'there is none'}."
        )
    return files[0]


def _weight_files(path: Path) -> list[str]:
    """Name the other files in which a model keeps its weights."""
    try:
        weights = onnx.load(path, "protobuf", load_external_data=False).graph.initializer
    except DecodeError:
        return []
    return sorted({each.value for one in weights for each in one.external_data if each.key == "location"})


def _fetched(repository: str, file: str, revision: str | None) -> Path:
    fetch = partial(huggingface_hub.hf_hub_download, repository, revision=revision, tqdm_class=_Progress)
    path = Path(fetch(file))
    if weight_files := _weight_files(path):
        # The hub's cache is made of links, and ONNX refuses to read weights through a link.
        folder = huggingface_hub.cached_assets_path("msdgr", repository, revision or "main")
        for name in weight_files:
            fetch(posixpath.join(posixpath.dirname(file), name), local_dir=folder)
        path = Path(fetch(file, local_dir=folder))
    return path


def _downloaded(place: str) -> Path:
    if not (parts := ADDRESS.fullmatch(place)):
        raise SetupError(
            f"{place} is neither a file, a folder, nor OWNER/REPOSITORY/FILE.onnx on huggingface.co. "
            f"The names in the catalogue are {', '.join(entry.name for entry in CATALOGUE)}."
        )
    repository = parts["repository"]
    try:
        file = parts["file"] or _the_one(
            [name for name in huggingface_hub.list_repo_files(repository) if name.endswith(".onnx")], place
        )
        log.info("Getting %s from %s", file, repository)
        return _fetched(repository, file, parts["revision"])
    except SetupError:
        raise
    except Exception as error:  # The hub's errors and its HTTP client's share no root.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise SetupError(
            f"{place} is not here, and huggingface.co did not give it: {cause}. "
            "You can also download the file yourself, and give its path."
        ) from None
