"""The Python client of the msdgr service. docs/reference/clients.md describes these public names."""

from msdgr_client.answers import (
    ApiKey,
    AttentionPage,
    AuditEntry,
    AuditPage,
    Block,
    Camera,
    CameraList,
    CameraThreshold,
    ChangedPerson,
    Concern,
    DecisionCounts,
    Detection,
    Enrolment,
    Erasure,
    Event,
    Face,
    Gallery,
    GalleryList,
    GroupList,
    Identification,
    IssuedKey,
    KeptImage,
    KeyList,
    PersonReport,
    Snapshot,
    Subject,
    SubjectPage,
    TemplateInfo,
    TemplatePage,
    Verification,
    WrongMatch,
)
from msdgr_client.async_client import AsyncClient
from msdgr_client.client import Client
from msdgr_client.errors import ApiError, BadInput, Conflict, Denied, NotFound, Throttled, Unavailable
from msdgr_client.events import AsyncEventStream, EventStream
from msdgr_client.imports import ImportCheck, ImportedSubject, ImportResults, SyncState, SyncStatePage

__all__ = [
    "ApiError", "ApiKey", "AsyncClient", "AsyncEventStream", "AttentionPage", "AuditEntry", "AuditPage",
    "BadInput", "Block", "Camera", "CameraList",
    "CameraThreshold", "ChangedPerson", "Client", "Concern", "Conflict",
    "DecisionCounts", "Denied", "Detection", "Enrolment", "Erasure", "Event", "EventStream", "Face",
    "Gallery", "GalleryList", "GroupList", "Identification", "ImportCheck", "ImportResults",
    "ImportedSubject", "IssuedKey",
    "KeptImage", "KeyList", "NotFound", "PersonReport", "Snapshot", "Subject", "SubjectPage", "SyncState",
    "SyncStatePage", "TemplateInfo", "TemplatePage", "Throttled", "Unavailable", "Verification", "WrongMatch",
]  # fmt: skip
