"""The versions of subjects and galleries, with which a caller avoids undoing somebody else's change.

A version is a digest of the fields that a change can set. So nothing is stored for it, and new templates
or attempts do not change it.
"""

import hashlib

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.galleries import GalleryOptions
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.what_a_list_may_do import ACCESS_FIELDS

# `created_at` tells a subject from an erased one who had the same id.
_PROFILE_FIELDS = {"created_at", "metadata", *ACCESS_FIELDS}


def version_of(record: Profile | GalleryOptions) -> str:
    text = record.model_dump_json(include=_PROFILE_FIELDS if isinstance(record, Profile) else None)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def require_version(record: Profile | GalleryOptions, expected: str | None) -> None:
    """Raise `stale` if a version is expected, and the record has another."""
    if expected is not None and expected != version_of(record):
        what = "subject" if isinstance(record, Profile) else "gallery"
        raise MsdgrError(
            Code.STALE,
            f"The {what} has changed since that version, so nothing was saved. "
            "Read it again, and repeat your change with its new version.",
        )
