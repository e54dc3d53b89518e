"""A client of the msdgr service. The names here are the public ones; docs/clients.md describes them."""

from msdgr_client.answers import Enrolment, Identification, Subject, SubjectPage, Verification
from msdgr_client.client import AsyncClient, Client
from msdgr_client.errors import ApiError, BadInput, Conflict, Denied, NotFound, Throttled, Unavailable

__all__ = [
    "ApiError", "AsyncClient", "BadInput", "Client", "Conflict", "Denied", "Enrolment", "Identification",
    "NotFound", "Subject", "SubjectPage", "Throttled", "Unavailable", "Verification",
]  # fmt: skip
