"""The names of the groups that are in use, to catch a name that is misspelt."""

from collections.abc import Iterable, Set

from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.store import Store


def groups_in_use(store: Store, galleries: Iterable[Gallery]) -> set[str]:
    """Return the groups that have a member in any of the galleries."""
    return {name for gallery in galleries for name in store.directories.of(gallery).members}


def usual_spellings(names: list[str], known: Set[str]) -> list[str]:
    """Return each name in the case of the known group, or else of the earlier name, that it is like."""
    usual = {name.casefold(): name for name in [*reversed(names), *sorted(known)]}
    return [name if name in known else usual[name.casefold()] for name in names]
