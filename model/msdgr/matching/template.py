"""What is kept of one image, and its stored form."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from msdgr.arrays import Floats

# Version 2 adds `parts`, and version 3 adds `patches`. A template is written in the lowest that holds it.
VERSION = 3
_TYPES = {"U8": "u1", "I8": "i1", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class Template:
    """The features of one image. They are already rounded, so storing a template changes no score."""

    pack_id: str
    embedding: NDArray[np.float16]  # (features,), of length 1: the shortlist's vector
    nodes: tuple[NDArray[np.int8], ...]  # by scale: (nodes, features); only directions count
    places: NDArray[np.float16]  # (nodes, 2), in the network's input pixels
    visibility: NDArray[np.uint8]  # (nodes,): 255 is fully visible
    transform: NDArray[np.float32]  # (2, 3): from those places back to the image's pixels
    utility: float  # the cosine to expect against the same person's other images
    # (regions, features): the global feature as a sum over regions, up to a factor. Some packs have none.
    parts: NDArray[np.int8] | None = None
    # (patches, features): only directions count. A patch whose network was not run is all zeros.
    patches: NDArray[np.int8] | None = None

    def __post_init__(self) -> None:
        count = sum(len(scale) for scale in self.nodes)
        expected: list[tuple[NDArray[Any], type, tuple[int, ...]]] = [
            (self.embedding, np.float16, (self.embedding.size,)),
            (self.places, np.float16, (count, 2)),
            (self.visibility, np.uint8, (count,)),
            (self.transform, np.float32, (2, 3)),
            *((scale, np.int8, (len(scale), scale.shape[-1])) for scale in self.nodes),
        ]
        expected += [(rows, np.int8, (len(rows), self.embedding.size)) for rows in self._optional().values()]
        for array, dtype, shape in expected:
            is_finite = array.dtype.kind != "f" or np.isfinite(array).all()
            if array.dtype != dtype or array.shape != shape or not is_finite:
                raise ValueError(f"a template needs finite {dtype.__name__}{shape} here")
        if not 0 <= self.utility <= 1:
            raise ValueError("a template's utility lies between 0 and 1")

    def __repr__(self) -> str:
        return f"Template(pack_id={self.pack_id!r})"  # Biometric values stay out of logs.

    def _optional(self) -> dict[str, NDArray[np.int8]]:
        arrays = {"parts": self.parts, "patches": self.patches}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def rounded(
        cls,
        pack_id: str,
        embedding: Floats,
        nodes: list[Floats],
        places: Floats,
        visibility: Floats,
        transform: Floats,
        utility: float,
        parts: Floats | None = None,
        patches: Floats | None = None,
    ) -> "Template":
        """Make a template from a network's exact values."""
        return cls(
            pack_id,
            embedding.astype(np.float16),
            tuple(map(in_bytes, nodes)),
            places.astype(np.float16),
            (255 * visibility).round().astype(np.uint8),
            transform.astype(np.float32),
            float(np.float32(utility)),
            None if parts is None else in_bytes(parts, axis=None),
            None if patches is None else in_bytes(patches),
        )

    def to_bytes(self) -> bytes:
        """Return a safetensors file, which declares each array's name, type and shape."""
        version = 3 if self.patches is not None else 2 if self.parts is not None else 1
        arrays = {
            "version": np.array([version], np.uint8),
            "pack_id": np.frombuffer(self.pack_id.encode(), np.uint8),
            "embedding": self.embedding,
            "places": self.places,
            "visibility": self.visibility,
            "transform": self.transform,
            "utility": np.array([self.utility], np.float32),
            **{f"nodes{index}": scale for index, scale in enumerate(self.nodes)},
            **self._optional(),
        }
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Template":
        try:
            arrays = load(data)
            if (version := arrays["version"].item()) not in range(1, VERSION + 1):
                raise ValueError(f"this template has version {version}; upgrade msdgr to read it")
            scales = sum(name.startswith("nodes") for name in arrays)
            return cls(
                arrays["pack_id"].tobytes().decode(),
                arrays["embedding"],
                tuple(arrays[f"nodes{index}"] for index in range(scales)),
                arrays["places"],
                arrays["visibility"],
                arrays["transform"],
                arrays["utility"].item(),
                arrays.get("parts"),
                arrays.get("patches"),
            )
        except (SafetensorError, KeyError, TypeError) as error:
            raise ValueError("these bytes are not a template") from error


def in_bytes(values: Floats, axis: int | None = 1) -> NDArray[np.int8]:
    """Round values to 8 bits, with the largest along `axis` at 127."""
    rounded: Floats = (127 * values / np.abs(values).max(axis, keepdims=True).clip(1e-9)).round()
    return rounded.astype(np.int8)


def header_of(stored: bytes) -> bytes:
    """Return the start of a stored template, which says where each of its arrays lies."""
    return stored[: 8 + int.from_bytes(stored[:8], "little")]


def as_records(stored: Sequence[bytes]) -> NDArray[np.void]:
    """Read templates that have one header into a record array. That is much faster than opening each."""
    records = np.frombuffer(b"".join(stored), _record_type(header_of(stored[0])))
    if (version := records["version"].max()) not in range(1, VERSION + 1):
        raise ValueError(f"a template has version {version}; upgrade msdgr to read it")
    return records


@lru_cache(16)
def _record_type(header: bytes) -> np.dtype[np.void]:
    arrays = json.loads(header[8:])
    return np.dtype(
        {
            "names": list(arrays),
            "formats": [(_TYPES[each["dtype"]], tuple(each["shape"])) for each in arrays.values()],
            "offsets": [len(header) + each["data_offsets"][0] for each in arrays.values()],
        }
    )


def require_one_pack(templates: Sequence[Template]) -> None:
    """Raise `ValueError` unless all the templates come from one pack."""
    if len(packs := {template.pack_id for template in templates}) != 1:
        raise ValueError(
            f"Templates from different packs cannot be compared: {', '.join(sorted(packs))}. "
            "Load the pack of your stored templates by its id, or from its folder."
        )
