"""The errors that callers see, and their stable codes."""

from enum import StrEnum


class Code(StrEnum):
    NO_FACE = "no_face"
    NO_IRIS = "no_iris"
    SEVERAL_FACES = "several_faces"
    LOW_QUALITY = "low_quality"
    BAD_IMAGE = "bad_image"
    INVALID_REQUEST = "invalid_request"
    TOO_LARGE = "too_large"
    NOT_FOUND = "not_found"
    EVENTS_EXPIRED = "events_expired"
    DUPLICATE = "duplicate"
    SUBJECT_MISMATCH = "subject_mismatch"
    EXISTS = "exists"
    STALE = "stale"
    NOT_ENROLLED = "not_enrolled"
    BLOCKED = "blocked"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    RATE_LIMITED = "rate_limited"
    LOCKED = "locked"
    OVERLOADED = "overloaded"
    UNAVAILABLE = "unavailable"
    INTERNAL = "internal"


class MsdgrError(Exception):
    """A refusal. `detail` names the cause and the fix."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class SetupError(Exception):
    """Something to mend before msdgr can start: a pack, a device, a key or a setting."""
