"""Reads templates whose stored values may be damaged.

One damaged value must stop nobody but its subject. So reads leave it out, and note the subject in the
keyring. The subject stays in the index if that is possible, so that a probe is not taken for a lookalike.
"""

from contextlib import suppress

from sqlalchemy.orm import Session

from msdgr.matching.template import Template
from msdgr_service.store.database.connections import rows_of
from msdgr_service.store.keys.encryption import Cipher, Damaged, Keyring

_VALUES = """
    SELECT k.wrapped, s.sealed, t.id, v.sealed, t.sealed_notes, t.sealed_template FROM subjects s
    JOIN subject_keys k ON k.slot = s.key_slot
    LEFT JOIN templates t ON t.subject = s.id
    LEFT JOIN vectors v ON v.template = t.id
    WHERE s.id = ?
"""


def open_template(cipher: Cipher, template: int, vector: bytes, notes: bytes, body: bytes) -> bytes:
    """Return a template's decrypted body. Raise `Damaged` if any of its values is damaged."""
    cipher.open(vector, f"vector/{template}")
    cipher.open(notes, f"notes/{template}")
    return cipher.open(body, f"template/{template}")


def open_vector(
    session: Session, keyring: Keyring, subject: int, wrapped: bytes, template: int, sealed: bytes
) -> bytes | None:
    """Return a template's global feature, from its body if need be. Return None if both are damaged."""
    try:
        return keyring.cipher(subject, wrapped).open(sealed, f"vector/{template}")
    except Damaged as error:
        keyring.note_damage(subject, error)
    with suppress(Damaged):
        [(body,)] = rows_of(session, "SELECT sealed_template FROM templates WHERE id = ?", template)
        plain = keyring.cipher(subject, wrapped).open(body, f"template/{template}")
        return Template.from_bytes(plain).embedding.astype("<f2").tobytes()
    return None


def forget_repaired(session: Session, keyring: Keyring) -> None:
    """Forget the damage of the subjects who have been repaired or erased since it was noted."""
    for subject in keyring.damaged.copy():
        with suppress(Damaged):
            for wrapped, profile, template, *values in rows_of(session, _VALUES, subject):
                cipher = keyring.cipher(subject, wrapped)
                cipher.open(profile, "profile")
                if template is not None:
                    open_template(cipher, template, *values)
            keyring.damaged.discard(subject)
