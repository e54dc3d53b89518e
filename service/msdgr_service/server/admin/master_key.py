"""Changes the master key. Servers may keep running."""

from pathlib import Path

from msdgr_service.domain.keys import Key
from msdgr_service.server.audit.record import Recorder
from msdgr_service.store.installation import Installation
from msdgr_service.store.keys.encryption import Cipher
from msdgr_service.store.steps import run_batches


def rotate_master_key(installation: Installation, actor: Key) -> tuple[int, Path | None]:
    """Encrypt all keys with the next master key. Return the number of subjects, and the old key's file."""
    store, new = installation.store, Cipher(installation.master_keys.next())

    with store.transaction() as transaction:
        transaction.rotation.begin(new)
    run_batches(store, lambda each, limit: each.rotation.move_subjects(new, limit))
    with store.transaction() as transaction:
        count = transaction.rotation.finish()
        Recorder(transaction, actor).master_key_rotated(count)
    installation.database.scrub()
    return count, installation.master_keys.advance()
