"""Changes the master key. Servers may keep running."""

from pathlib import Path

from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.store.installation import Installation


def rotate_master_key(installation: Installation, actor: Key) -> tuple[int, Path | None]:
    """Encrypt all keys with the next master key. Return the number of subjects, and the old key's file."""
    with installation.store.transaction() as transaction:
        count = transaction.change_master_key(installation.master_keys.next())
        Recorder(transaction, actor).master_key_rotated(count)
    installation.database.scrub()
    return count, installation.master_keys.advance()
