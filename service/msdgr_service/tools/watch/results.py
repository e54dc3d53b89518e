"""What `msdgr watch` says about a visit: on its output, and to the door."""

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

# The reason of a visit that the service never decided. The other reasons are the service's own.
UNAVAILABLE = "unavailable"


class Result(BaseModel):
    model_config = ConfigDict(frozen=True)

    camera: str
    started_at: AwareDatetime
    match: bool = False
    subject_id: str | None = None
    reason: str = UNAVAILABLE
    decision_id: str | None = None
    liveness_detail: str | None = Field(None, exclude_if=lambda value: value is None)  # why it is not live
