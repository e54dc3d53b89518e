"""What an event can say, beyond the reasons of a decision."""

from enum import StrEnum

from msdgr.errors import Code
from msdgr_service.domain.who_may_pass import Reason


class OtherReason(StrEnum):
    """The reason of an event that is not a decision about a subject. It never lets anybody pass."""

    COMPARED = "compared"  # Two images were compared, which any door's key can ask for.
    LOCKED = "locked"
    UNKNOWN_SUBJECT = "unknown_subject"
    NOT_ENROLLED = "not_enrolled"
    DOOR_FAILED = "door_failed"


EventReason = StrEnum("EventReason", {each.name: each.value for each in (*Reason, *OtherReason)})  # type: ignore[misc]

# With these errors, /verify turns away somebody who has claimed to be a subject, as with a badge.
REFUSED_CLAIMS = {
    Code.LOCKED: OtherReason.LOCKED,
    Code.NOT_FOUND: OtherReason.UNKNOWN_SUBJECT,
    Code.NOT_ENROLLED: OtherReason.NOT_ENROLLED,
}
