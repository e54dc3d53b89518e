"""After a decision: the camera learns the liveness score of a person whom the gallery knows.

The call only leaves the visit in a queue, as in learning.py. domain/camera_thresholds.py has the rules.
"""

import logging
import zlib
from dataclasses import dataclass, replace
from functools import partial

from msdgr.matching.calibration import threshold_for
from msdgr.packs.liveness import LivenessResult
from msdgr_service.schemas.requests import DoorRequest, IdentifyRequest
from msdgr_service.server.decisions.comparing import Comparison, search_gallery
from msdgr_service.server.decisions.liveness import Checked
from msdgr_service.server.decisions.rates import DEFAULTS
from msdgr_service.server.services import Services
from msdgr_service.store.database.times import now_in_microseconds
from msdgr_service.store.galleries.camera_scores import Setting
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.records import Subject

log = logging.getLogger(__name__)

# One person counts this many times in this many seconds. So neither a stream of their frames nor a print of
# them can stand for a camera's visitors.
MOST_VISITS_OF_A_PERSON, PERSON_SECONDS = 5, 6 * 3600
# People and cameras share this many counters, which keeps the counters few and anonymous.
PERSON_COUNTERS, CAMERA_COUNTERS = 64, 1024


@dataclass(frozen=True)
class _Place:
    gallery: str
    gallery_id: int  # A new gallery with the same name has another.
    setting: Setting


def note_visit(
    services: Services,
    gallery: Gallery,
    request: DoorRequest,
    checked: Checked,
    recognised: tuple[Subject, Comparison] | None,
) -> None:
    """Queue a visit of a recognised subject. A search that failed the check is made later, in the queue."""
    is_search = isinstance(request, IdentifyRequest)
    # Whether there are later looks depends on the threshold, so learning from them would push it up.
    is_later_look = isinstance(request, IdentifyRequest) and ((request.look or 1) > 1 or request.give_up)
    if checked.setting is None or is_later_look:
        return
    place = _Place(gallery.name, gallery.id, checked.setting)
    if recognised:
        subject, comparison = recognised
        verdict = checked.verdict(comparison.match.frame)
        services.faces_to_learn.append(partial(_count, services, place, subject.id, verdict))
    elif is_search and checked.failed:
        samples = [replace(sample, liveness_views=None) for sample in checked.capture.samples]
        without_pixels = replace(checked, capture=replace(checked.capture, samples=samples))
        services.faces_to_learn.append(partial(_search, services, place, without_pixels))


def _search(services: Services, place: _Place, checked: Checked) -> None:
    capture = checked.capture
    with services.store.reading(place.gallery) as gallery:
        collection = gallery.collections.get("face")
        if collection is None or collection.pack_id != capture.pack.id:
            return
        threshold = threshold_for(DEFAULTS["fpir"], collection.subjects)
        hits = search_gallery(capture, gallery, services.indexes, threshold)
    for hit in hits[:1]:
        _count(services, place, hit.subject.id, checked.verdict(hit.comparison.match.frame))


def _count(services: Services, place: _Place, subject: int, verdict: LivenessResult | None) -> None:
    if verdict is None or verdict.score == 0:  # The model's score did not count.
        return
    camera = zlib.crc32(repr((place.gallery_id, place.setting)).encode())
    counter = f"visits:{camera % CAMERA_COUNTERS}:{subject % PERSON_COUNTERS}"
    if services.limits.add(counter, PERSON_SECONDS)[0] > MOST_VISITS_OF_A_PERSON:
        return
    with services.store.transaction() as transaction:
        if (gallery := transaction.gallery(place.gallery)).id != place.gallery_id:
            return
        if not gallery.cameras.make_room(place.setting):
            log.warning("a camera of the gallery %s learns no threshold: there are too many", gallery.name)
            return
        scores, default = gallery.cameras.lock(place.setting), services.liveness.manifest.threshold
        gallery.cameras.save(place.setting, scores.with_visit(verdict.score, default, now_in_microseconds()))
