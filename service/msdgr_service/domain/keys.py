"""API keys and their scopes: what the holder of a key may do."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.galleries import LivenessMode
from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.record import Record


class Scope(StrEnum):
    MATCH = "match"  # verify and identify, and learn only the decision. A door needs only this
    SCORES = "scores"  # with match: see scores, candidates and explanations, and ask for looser rates
    ENROLL = "enroll"
    FORCE = "force"  # with enroll: skip the enrolment checks
    READ = "read"
    PHOTOS = "photos"  # read kept images
    EDIT = "edit"  # change a subject's metadata, groups, suspension and dates
    DELETE = "delete"
    AUDIT = "audit"
    PRIVACY = "privacy"  # report on a person, and erase them from every gallery
    METRICS = "metrics"
    ADMIN = "admin"  # all of the above; also manage galleries and keys, and unlock


class Key(Record):
    key_id: str
    name: str
    scopes: list[Scope]
    galleries: list[str] = Field(default_factory=list)  # An empty list means all galleries.
    fmr: float | None = None
    fpir: float | None = None
    rate_limit: int = 0  # calls a minute; 0 means no limit
    created_at: datetime | None = None
    revoked_at: datetime | None = None
    groups: list[str] = Field(default_factory=list)  # An empty list means that the key lets in everybody.
    liveness: LivenessMode = "off"
    liveness_faces_only: bool = False  # If True, `liveness` says nothing about an iris.
    expires_at: datetime | None = None

    def is_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def admits(self, profile: Profile) -> bool:
        """Return whether the subject is in one of the key's groups. A key without groups admits everybody."""
        return not self.groups or not set(self.groups).isdisjoint(profile.groups)

    def require_groups(self, groups: Sequence[str] | None) -> None:
        """Refuse a key with groups, unless these are some of its own. None stands for all subjects.

        Such a key must not change a subject who is also in another group, or in none. It could add its
        holder's face to them, and so open doors that are not its own.
        """
        if self.groups and not (groups and set(groups) <= set(self.groups)):
            raise MsdgrError(
                Code.FORBIDDEN,
                f"The key is only for the groups {', '.join(self.groups)}. It can only change subjects who "
                "are in at least one of these groups and in no other, before and after the change.",
            )

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes

    def require(self, scope: Scope, what: str = "This call") -> None:
        if not self.may(scope):
            raise MsdgrError(Code.FORBIDDEN, f"{what} needs a key with the scope {scope}.")

    def may_use(self, gallery: str | None) -> bool:
        """Return whether the key may use the gallery. None asks whether it may use all galleries."""
        return not self.galleries or gallery in self.galleries

    def require_gallery(self, gallery: str | None) -> None:
        if not self.may_use(gallery):
            raise MsdgrError(
                Code.FORBIDDEN, f"The key is only for the galleries {', '.join(self.galleries)}."
            )


def local_actor(name: str) -> Key:
    """Return an admin key that is not stored. The audit trail shows a command or a job under its name."""
    return Key(key_id=name, name=name, scopes=[Scope.ADMIN])
