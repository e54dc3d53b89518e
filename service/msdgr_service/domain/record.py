"""The base of all stored values. A new field needs a default, so that old records still open."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)
