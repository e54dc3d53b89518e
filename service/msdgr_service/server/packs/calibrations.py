"""Chooses the scoring (calibration and FAPSM weights) that a pack uses, when there are several.

A site's own calibration stays in use until the operator publishes another. If the site has none, an
upgrade of msdgr switches to the newest scoring that is shipped with the embedded pack. A scoring is only
taken from a pack that has the network which its id stands for.
"""

import hashlib
from functools import cache

from msdgr.packs.pack import SCORING_FILE, Pack, Scoring, embedded_ids, pack_folder
from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.store.galleries.calibrations import same_scoring
from msdgr_service.store.transaction import Transaction

# The fingerprints of the scorings that earlier releases shipped. Add a pack's before changing its scoring.
SHIPPED_EARLIER = {
    "fa24e8d3dd8f0419",  # face-2
    "4d61d6df5835e179",  # iris-1
    "323863b3c0fb73f7",  # iris-gabor-1
}


def fingerprint(scoring: Scoring) -> str:
    """Return a short hash of the scoring. It stays the same when `Scoring` gains a field with a default."""
    return hashlib.sha256(scoring.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


@cache
def _shipped_now(pack_id: str) -> str | None:
    if pack_id not in embedded_ids():
        return None
    return fingerprint(Scoring.model_validate_json((pack_folder(pack_id) / SCORING_FILE).read_bytes()))


def is_shipped(pack_id: str, scoring: Scoring) -> bool:
    """Return whether this or an earlier release shipped the scoring. If not, a site has made it."""
    return fingerprint(scoring) in {_shipped_now(pack_id), *SHIPPED_EARLIER}


def network_of(pack: Pack) -> str:
    """Return a fingerprint of what makes the pack's features. A detector or a scoring is not part of it."""
    manifest = pack.manifest
    return f"{manifest.modality}/{manifest.features}/{manifest.files['network.onnx']}"


def adopt_pack(transaction: Transaction, actor: Key, pack: Pack) -> None:
    """Record the network of a pack that is about to make templates, and publish its scoring if wanted."""
    transaction.networks.claim(pack.id, network_of(pack))
    if _is_wanted(pack.id, pack.scoring, transaction.scorings.history(pack.id)):
        _publish(transaction, actor, pack.id, [pack.scoring])


def restore_scorings(transaction: Transaction, actor: Key, pack_id: str, exported: list[Scoring]) -> bool:
    """Add an export's scorings of a pack, oldest first. Return whether one replaced the scoring in use."""
    history = transaction.scorings.history(pack_id)
    if all(map(same_scoring, history, exported)):  # One history continues the other.
        wanted = exported[len(history) :]
    else:
        unseen = [each for each in exported if not is_shipped(pack_id, each) and _is_new(each, history)]
        wanted = [*unseen, exported[-1]] if unseen else []
    return _publish(transaction, actor, pack_id, wanted)


def _is_wanted(pack_id: str, scoring: Scoring, history: list[Scoring]) -> bool:
    """Return whether to publish the scoring of a pack that was loaded. A site's choice is never undone."""
    if history and is_shipped(pack_id, scoring):
        return fingerprint(scoring) == _shipped_now(pack_id) and is_shipped(pack_id, history[-1])
    return _is_new(scoring, history)


def _is_new(scoring: Scoring, history: list[Scoring]) -> bool:
    return not any(same_scoring(scoring, earlier) for earlier in history)


def _publish(transaction: Transaction, actor: Key, pack_id: str, scorings: list[Scoring]) -> bool:
    """Publish the scorings in order. If that replaces the scoring in use, audit it and return True."""
    versions = [version for each in scorings if (version := transaction.scorings.publish(pack_id, each))]
    if replaced := bool(versions) and versions[0] > 1:
        Recorder(transaction, actor).scoring_published(pack_id, versions[-1])
    return replaced
