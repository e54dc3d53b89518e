"""The interface of the two kinds of index: FAISS in memory, and vector sets in Redis."""

import threading
from collections.abc import Container, Iterable
from typing import Protocol

from msdgr.arrays import Floats
from msdgr.errors import Code, MsdgrError
from msdgr_service.store.galleries.changes import Changes, LogPosition


class IndexBehind(MsdgrError):
    """The index does not yet have all the changes that this search must see."""

    def __init__(self) -> None:
        super().__init__(Code.UNAVAILABLE, "The gallery's index is being rebuilt. Try again.")


class Index(Protocol):
    """The global features of one collection, in one or more shards. It is thread-safe."""

    def positions(self) -> set[LogPosition]:
        """Return how far each shard has followed the change log. A lost shard is back at the start."""

    def apply(self, changes: Changes) -> None:
        """Apply the changes atomically to each shard whose position lies within them.

        Other shards are left as they are, so a slow follower cannot undo newer changes.
        """

    def neighbours(self, vectors: Floats, count: int, needed: LogPosition) -> list[tuple[int, float]]:
        """Return the subject and the cosine of the `count` nearest (vector, template) pairs, nearest first.

        There are fewer only if there are no more pairs. Raise `IndexBehind` unless every shard has
        reached the position `needed`.
        """

    def clear(self) -> None: ...


class Backend(Protocol):
    """The indexes of all collections."""

    name: str
    device: str
    max_batches: int  # how many batches of changes a call applies before it gives up
    loaded: threading.Event  # Until it is set, the methods below wait.

    def index(self, collection: int) -> Index: ...

    def collections(self) -> set[int]:
        """Return the ids of the collections that have an index."""

    def drop(self, collection: int) -> None: ...


def best_cosines(pairs: Iterable[tuple[int, float]], count: int) -> dict[int, float]:
    """Return the first `count` subjects of (subject, cosine) pairs, each with its first cosine."""
    cosines: dict[int, float] = {}
    for subject, cosine in pairs:
        cosines.setdefault(subject, cosine)
        if len(cosines) == count:
            break
    return cosines


def nearest_subjects(
    index: Index,
    vectors: Floats,
    count: int,
    needed: LogPosition,
    among: Container[int] | None = None,
    share: float = 1,
) -> dict[int, float]:
    """Return the `count` subjects nearest to any of the vectors, nearest first, with their best cosines.

    With `among`, other subjects are passed over. `share` is then the part of the index that those are.
    """
    pairs = round(2 * count / share)
    while True:
        found = index.neighbours(vectors, pairs, needed)
        subjects = best_cosines(
            found if among is None else (each for each in found if each[0] in among), count
        )
        if len(subjects) == count or len(found) < pairs:
            return subjects
        pairs *= 4
