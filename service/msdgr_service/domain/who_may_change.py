"""Which key may make which change to a subject's profile. Every call that changes a profile asks here."""

from collections.abc import Mapping
from typing import Any

from msdgr_service.domain.keys import Key, Scope
from msdgr_service.domain.profiles import Profile

# These only record where other data came from, so they need no scope of their own.
BOOKKEEPING = ("imported_images", "changed_by_hand", "left_on")


def differences(profile: Profile, wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Return the wanted values that the profile does not have. The order of groups does not count."""
    return {
        name: value
        for name, value in wanted.items()
        if (set(value) != set(profile.groups) if name == "groups" else value != getattr(profile, name))
    }


def require_may_change(key: Key, before: Profile | None, after: Profile) -> None:
    """Raise `forbidden` unless the key may make this change. `before` is None for a new subject."""
    key.require_groups(after.groups)
    if after.erase_on != (before and before.erase_on):
        key.require(Scope.DELETE, "Setting or cancelling an erasure date")
    if before:
        key.require_groups(before.groups)
        for name in differences(before, dict(after)):
            if name not in ("erase_on", *BOOKKEEPING):
                key.require(Scope.EDIT, f"Changing a subject's {name}")
