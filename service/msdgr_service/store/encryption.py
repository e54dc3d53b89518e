"""AES-GCM. The master key wraps a key for each subject, and that key seals all that is theirs."""

import base64
import hmac
import os
import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from msdgr.errors import SetupError
from msdgr_service.store.database import Database, insert_if_absent
from msdgr_service.store.tables import SecretRow

KEY_BYTES, NONCE_BYTES = 32, 12
LOOKUP = "lookup"


class Cipher:
    """`place` names where a value belongs, so that one moved to another row will not open."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def seal(self, plain: bytes, place: str) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        return self._aes.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], place.encode())


class Keyring:
    def __init__(self, database: Database, given: str | None, key_file: Path) -> None:
        """The master key is the one given, else the file's. Only a new database gets a new one."""
        with database.writing() as session:
            if not given and not key_file.exists():
                if session.get(SecretRow, LOOKUP):
                    raise SetupError(
                        f"The database is encrypted. Set MSDGR_MASTER_KEY, or restore {key_file}."
                    )
                _write_new_key(key_file)
            self._master = Cipher(_parse(given or key_file.read_text()))
            fresh = self._master.seal(secrets.token_bytes(KEY_BYTES), LOOKUP)
            insert_if_absent(session, SecretRow, name=LOOKUP, wrapped=fresh)
            try:
                self._lookup_key = self._master.open(session.get_one(SecretRow, LOOKUP).wrapped, LOOKUP)
            except InvalidTag:
                raise SetupError(
                    "The master key is not the one that this database was encrypted with. "
                    f"Check MSDGR_MASTER_KEY and {key_file}."
                ) from None

    def lookup(self, gallery: int, subject_id: str) -> bytes:
        return hmac.digest(self._lookup_key, f"{gallery}/{subject_id}".encode(), "sha256")

    def new_wrapped_key(self, subject: int) -> bytes:
        return self._master.seal(secrets.token_bytes(KEY_BYTES), f"key/{subject}")

    def cipher(self, subject: int, wrapped: bytes) -> Cipher:
        return Cipher(self._master.open(wrapped, f"key/{subject}"))


def _parse(text: str) -> bytes:
    try:
        key = base64.b64decode(text.strip(), validate=True)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise SetupError("The master key must be 32 bytes in base64. `openssl rand -base64 32` makes one.")
    return key


def _write_new_key(path: Path) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(base64.b64encode(secrets.token_bytes(KEY_BYTES)) + b"\n")
        file.flush()
        os.fsync(file.fileno())
