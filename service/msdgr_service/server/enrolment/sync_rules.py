"""What a list may do to a subject: whom it may touch, and how its row changes their profile."""

from typing import Any

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.who_may_change import differences
from msdgr_service.schemas.requests import SubjectChange
from msdgr_service.schemas.staff_lists import ImportRequest


def require_managed(profile: Profile, list_name: str, adopt: bool) -> None:
    """Refuse a subject whom the list does not manage, and may not take over.

    With `adopt`, it may take over a subject who has no list, or who has left another list.
    """
    if profile.managed_by == list_name or (adopt and (profile.managed_by is None or profile.left_list)):
        return
    whose = f"The list {profile.managed_by}" if profile.managed_by else "No list"
    raise MsdgrError(Code.EXISTS, f"{whose} manages this subject, so {list_name} does not change them.")


def changes_for(profile: Profile, request: ImportRequest) -> dict[str, Any]:
    """Return the fields of the profile that the request changes, with their new values."""
    wanted = request.given("groups", "valid_from", "valid_until", "erase_on") | _suspension(profile, request)
    if request.metadata:
        removed = {name for name, value in request.metadata.items() if value is None}
        merged = {
            name: each for name, each in (profile.metadata | request.metadata).items() if name not in removed
        }
        # The limits on metadata also hold for the old and the new fields together.
        wanted["metadata"] = SubjectChange.parse(
            {"subject_id": profile.subject_id, "metadata": merged}
        ).metadata
    if request.list_name:
        wanted["managed_by"] = request.list_name
    return differences(profile, wanted)


def changes_for_leaver(profile: Profile, list_name: str) -> dict[str, Any]:
    """Return the changes that suspend a subject who is no longer on the list."""
    return differences(profile, {"managed_by": list_name, "left_list": True, **_suspend(profile)})


def _suspension(profile: Profile, request: ImportRequest) -> dict[str, bool]:
    if "suspended" not in request.model_fields_set:
        return {}
    # Only a sync can say that a leaver is back. A plain import may be of an old list.
    is_back = {"left_list": False} if request.list_name else {}
    if request.suspended:
        return is_back | _suspend(profile)
    if profile.suspended_by_list and (is_back or not profile.left_list):
        return is_back | {"suspended": False, "suspended_by_list": False}
    return is_back


def _suspend(profile: Profile) -> dict[str, bool]:
    """Suspend in the list's name. An admin's suspension stays the admin's, so that no list lifts it."""
    return {} if profile.suspended else {"suspended": True, "suspended_by_list": True}
