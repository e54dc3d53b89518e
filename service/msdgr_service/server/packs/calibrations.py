"""Chooses the calibration that a pack uses, when there are several.

A site's own calibration stays in use until the operator publishes another. If the site has none, an
upgrade of msdgr switches to the newest calibration that is shipped with the embedded pack. One is only
taken from a pack that has the network which its id stands for.
"""

import hashlib
from functools import cache

from msdgr.packs.pack import CALIBRATION_FILE, Pack, PackCalibration, embedded_ids, pack_folder
from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.store.galleries.calibrations import same_calibration
from msdgr_service.store.transaction import Transaction

# The fingerprints of the calibrations that earlier releases shipped. Add one before you replace it.
SHIPPED_EARLIER = {
    "fa24e8d3dd8f0419",  # face-2 of 0.1.0 and 0.2.0
    "4d61d6df5835e179",  # iris-1 of 0.1.0
    "323863b3c0fb73f7",  # iris-gabor-1 of 0.1.0
    "fa33364545e7c8e7",  # face-3 of 0.2.0
    "d20574362b043742",  # iris-1 of 0.2.0
    "d9b7a7f42980588c",  # iris-gabor-1 of 0.2.0
}


def fingerprint(calibration: PackCalibration) -> str:
    """Return a short hash of the calibration. A new field with a default does not change it."""
    return hashlib.sha256(calibration.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


@cache
def _shipped_now(pack_id: str) -> str | None:
    if pack_id not in embedded_ids():
        return None
    return fingerprint(
        PackCalibration.model_validate_json((pack_folder(pack_id) / CALIBRATION_FILE).read_bytes())
    )


def is_shipped(pack_id: str, calibration: PackCalibration) -> bool:
    """Return whether this or an earlier release shipped the calibration. If not, a site has made it."""
    return fingerprint(calibration) in {_shipped_now(pack_id), *SHIPPED_EARLIER}


def network_of(pack: Pack) -> str:
    """Return a fingerprint of what makes the pack's features. Its detector and calibration are left out."""
    manifest = pack.manifest
    return f"{manifest.modality}/{manifest.features}/{manifest.files['network.onnx']}"


def adopt_pack(transaction: Transaction, actor: Key, pack: Pack) -> None:
    """Record the network of a pack that is about to make templates, and publish its calibration if wanted."""
    transaction.networks.claim(pack.id, network_of(pack))
    if _is_wanted(pack.id, pack.calibration, transaction.calibrations.history(pack.id)):
        _publish(transaction, actor, pack.id, [pack.calibration])


def restore_calibrations(
    transaction: Transaction, actor: Key, pack_id: str, exported: list[PackCalibration]
) -> bool:
    """Add an export's calibrations of a pack, oldest first. Return whether the one in use changed."""
    history = transaction.calibrations.history(pack_id)
    if all(map(same_calibration, history, exported)):  # One history continues the other.
        wanted = exported[len(history) :]
    else:
        unseen = [each for each in exported if not is_shipped(pack_id, each) and _is_new(each, history)]
        wanted = [*unseen, exported[-1]] if unseen else []
    return _publish(transaction, actor, pack_id, wanted)


def _is_wanted(pack_id: str, calibration: PackCalibration, history: list[PackCalibration]) -> bool:
    """Return whether to publish a loaded pack's calibration. A site's choice is never undone."""
    if history and is_shipped(pack_id, calibration):
        return fingerprint(calibration) == _shipped_now(pack_id) and is_shipped(pack_id, history[-1])
    return _is_new(calibration, history)


def _is_new(calibration: PackCalibration, history: list[PackCalibration]) -> bool:
    return not any(same_calibration(calibration, earlier) for earlier in history)


def _publish(transaction: Transaction, actor: Key, pack_id: str, calibrations: list[PackCalibration]) -> bool:
    """Publish the calibrations in order. If that replaces the one in use, audit it and return True."""
    versions = [
        version for each in calibrations if (version := transaction.calibrations.publish(pack_id, each))
    ]
    if replaced := bool(versions) and versions[0] > 1:
        Recorder(transaction, actor).calibration_published(pack_id, versions[-1])
    return replaced
