"""Publishes a pack's calibration, so that every server decides with it."""

from msdgr.packs.pack import Pack
from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.server.packs.calibrations import network_of
from msdgr_service.store.installation import Installation


def publish(installation: Installation, actor: Key, pack: Pack) -> int:
    """Make the pack's calibration the newest one for its id, and return its version number."""
    with installation.store.transaction() as transaction:
        transaction.networks.check(pack.id, network_of(pack))
        transaction.calibrations.publish(pack.id, pack.calibration)
        version = transaction.calibrations.newest(pack.id)[0]
        Recorder(transaction, actor).calibration_published(pack.id, version)
        return version
