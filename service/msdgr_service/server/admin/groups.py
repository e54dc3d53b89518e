"""The names of the groups that are in use, to catch a name that is misspelt or in another letter case."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msdgr_service.schemas.requests import EnrollRequest, NewKey, SubjectChange
from msdgr_service.schemas.staff_lists import ImportRequest
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.store import Store
from msdgr_service.store.transaction import Transaction

R = TypeVar("R", EnrollRequest, ImportRequest, NewKey, SubjectChange)


def galleries_named(transaction: Transaction, names: Sequence[str]) -> list[Gallery]:
    """Return those of the galleries that exist. No names stand for all galleries."""
    return list(filter(None, map(transaction.find_gallery, names))) if names else transaction.galleries()


def groups_in_use(store: Store, galleries: Iterable[Gallery]) -> set[str]:
    """Return the groups that have a member in any of the galleries."""
    return {name for gallery in galleries for name in store.directories.of(gallery).members}


def usual_spellings(
    store: Store, transaction: Transaction, galleries: Sequence[str], names: list[str]
) -> list[str]:
    """Return each name in the letter case that these galleries or their keys use, or else an earlier name."""
    found = galleries_named(transaction, galleries)
    if not names or any(store.directories.has_had(each, names) for each in found):
        return names
    keys = [each for each in transaction.keys.all() if not galleries or any(map(each.may_use, galleries))]
    known = {group for each in keys if not each.revoked_at for group in each.groups}
    if not known.issuperset(names):
        known |= groups_in_use(store, found)
    usual = {name.casefold(): name for name in [*reversed(names), *sorted(known)]}
    return [name if name in known else usual[name.casefold()] for name in names]


def load_groups(store: Store, *requests: R) -> None:
    """Do the slow part of `with_usual_groups`, which may decrypt a whole gallery, before that is locked."""
    if any(request.groups for request in requests):
        with store.read_transaction() as transaction:
            with_usual_groups(store, transaction, *requests)


def with_usual_groups(store: Store, transaction: Transaction, *requests: R) -> list[R]:
    """Return requests for one gallery with their groups in the usual case, so "Board" joins "board".

    A change calls it while the gallery is locked, so that two calls cannot both bring a new spelling.
    """
    names = [name for request in requests for name in request.groups]
    if not names:
        return list(requests)
    galleries = requests[0].galleries if isinstance(requests[0], NewKey) else [requests[0].gallery]
    usual = dict(zip(names, usual_spellings(store, transaction, galleries, names), strict=True))
    return [
        each.model_copy(update={"groups": list(dict.fromkeys(usual[name] for name in each.groups))})
        if each.groups
        else each
        for each in requests
    ]
