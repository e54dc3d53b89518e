"""Lets a sync skip the photos that the last one had refused, as long as nothing has changed.

The report of refusals is the only memory. A refused photo has a fingerprint there, which covers the photo,
its person, the command's options and all images of the gallery.
"""

import hashlib
import json
from collections.abc import Mapping

from msdgr.errors import Code
from msdgr_client import SyncState
from msdgr_service.tools.staff_import.items import Refusal
from msdgr_service.tools.staff_import.planning import Plan, Step
from msdgr_service.tools.staff_import.target import Target

# Nothing but what a fingerprint covers can change these answers.
LASTING_CODES = (
    Code.BAD_IMAGE, Code.NO_FACE, Code.NO_IRIS, Code.SEVERAL_FACES, Code.LOW_QUALITY, Code.DUPLICATE,
    Code.SUBJECT_MISMATCH,
)  # fmt: skip


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def circumstances(target: Target, states: Mapping[str, SyncState]) -> str:
    """Return a hash of everything, apart from a photo, that decides whether the photo is accepted."""
    images = sorted((name, sorted(state.images)) for name, state in states.items())
    return _digest(target.gallery, target.modality, target.options, images)


def fingerprint(circumstances: str, step: Step, image_hash: str) -> str:
    return _digest(circumstances, step.person.subject_id, image_hash)


def repeated_refusals(
    plan: Plan, circumstances: str, earlier: Mapping[str, tuple[str, str]]
) -> list[Refusal]:
    """Return the refusals of the plan's photos, if it has nothing to do but to send refused ones again.

    `earlier` has the code and the reason for each fingerprint.
    """
    photos = {
        fingerprint(circumstances, step, image_hash): photo
        for step in plan.steps
        for image_hash, photo in step.photos.items()
    }
    if plan.leavers or any(step.is_update for step in plan.steps) or not photos.keys() <= earlier.keys():
        return []
    return [Refusal(photo, *earlier[each], fingerprint=each) for each, photo in photos.items()]
