"""Encryption with AES-GCM.

Each subject has a key that encrypts (seals) all of their data. That key is stored encrypted (wrapped)
with the master key.
"""

import hashlib
import hmac
import logging
import secrets
from collections.abc import Iterator

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy.orm import Session

from msdgr.errors import SetupError
from msdgr_service.store.database.connections import Database, insert_if_absent, rows_of
from msdgr_service.store.database.tables import SecretRow
from msdgr_service.store.keys.master_keys import KEY_BYTES, MasterKeys

log = logging.getLogger(__name__)

NONCE_BYTES = 12
LOOKUP, PSEUDONYMS = "lookup", "pseudonyms"
ROTATION = "rotation"  # the last slot that a rotation has moved, encrypted with the old master key


class Damaged(SetupError):
    """A stored value was changed, or was encrypted with another key."""


class Cipher:
    """Encrypts and decrypts with one key.

    `place` names where a value is stored. A value that is copied to another place cannot be decrypted.
    """

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def seal(self, plain: bytes, place: str) -> bytes:
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        try:
            return self._aes.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], place.encode())
        except (InvalidTag, TypeError, ValueError):
            raise Damaged(f"The value {place} is damaged in the database. Go back to a backup.") from None


class Keyring:
    """The master key, and the installation's keys for lookups and pseudonyms."""

    def __init__(self, database: Database, source: MasterKeys) -> None:
        """Load the keys. A master key is only generated for a new database."""
        self._database, self._source = database, source
        self.damaged: set[int] = set()  # the subjects of whom this process has met a damaged value
        with database.writing() as session:
            if not source.load():
                if session.get(SecretRow, LOOKUP):
                    raise SetupError(
                        f"The database is encrypted. Set MSDGR_MASTER_KEY, or restore {source.file}."
                    )
                source.make_first()
            self._masters = {key: Cipher(key) for key in source.load()}
            self._master = next(iter(self._masters.values()))  # the one that worked last
            self._lookup_key, self._pseudonym_key = (
                self._secret(session, name) for name in (LOOKUP, PSEUDONYMS)
            )
            self._check_old_key(session)

    def _secret(self, session: Session, name: str) -> bytes:
        fresh = self._master.seal(secrets.token_bytes(KEY_BYTES), name)
        insert_if_absent(session, SecretRow, name=name, wrapped=fresh)
        self.check(session)
        return self.unwrap(session.get_one(SecretRow, name).wrapped, name)[1]

    def _candidates(self) -> Iterator[Cipher]:
        """Yield the master keys. Those seen earlier stay, for a transaction that began before a rotation."""
        yield from self._masters.values()
        self._masters = {key: Cipher(key) for key in self._source.load()} | self._masters
        yield from self._masters.values()

    def _try_masters(self, wrapped: bytes, place: str) -> tuple[Cipher, bytes] | None:
        """Decrypt a stored key. Return the master key that worked, and the decrypted key."""
        master = self._master
        try:  # This is nearly always the key, and a starting server comes here for every template.
            return master, master.open(wrapped, place)
        except Damaged:
            pass
        for master in self._candidates():
            try:
                plain = master.open(wrapped, place)
            except Damaged:
                continue
            self._master = master
            return master, plain
        return None

    def unwrap(self, wrapped: bytes, place: str) -> tuple[Cipher, bytes]:
        if found := self._try_masters(wrapped, place):
            return found
        raise SetupError(
            "The master key is not the one that this database is encrypted with. "
            f"Check MSDGR_MASTER_KEY and {self._source.file}."
        )

    def _check_old_key(self, session: Session) -> None:
        if (row := session.get(SecretRow, ROTATION)) and not self._try_masters(row.wrapped, ROTATION):
            raise SetupError(
                "A change of the master key is not finished, so both keys are needed. Put the old one in "
                "MSDGR_MASTER_KEY and the new one in MSDGR_NEXT_MASTER_KEY, and run msdgr rotate-key again."
            )

    def check(self, session: Session, hold: bool = False) -> Cipher:
        """Return the master key in use. With `hold`, no rotation can start until the transaction ends."""
        # SQLite has no locks on rows. It needs none, because it runs one write at a time.
        lock = " FOR SHARE" if hold and session.get_bind().dialect.name != "sqlite" else ""
        [(wrapped,)] = rows_of(session, f"SELECT wrapped FROM secrets WHERE name = ?{lock}", LOOKUP)
        return self.unwrap(wrapped, LOOKUP)[0]

    def lookup(self, *parts: object) -> bytes:
        """Return a keyed hash of the parts. Only the last part may contain a slash."""
        return hmac.digest(self._lookup_key, "/".join(map(str, parts)).encode(), "sha256")

    def pseudonym(self, subject_id: str, key: bytes | None = None) -> str:
        return hmac.digest(key or self._pseudonym_key, subject_id.encode(), "sha256")[:16].hex()

    def pseudonym_keys(self, session: Session) -> list[bytes]:
        """Return this database's pseudonym key, and those of the audit trails that were restored into it."""
        rows = rows_of(session, "SELECT name, wrapped FROM secrets WHERE name LIKE ?", f"{PSEUDONYMS}%")
        return [self.unwrap(wrapped, name)[1] for name, wrapped in rows]

    def add_pseudonym_key(self, session: Session, key: bytes) -> None:
        if key != self._pseudonym_key:
            name = f"{PSEUDONYMS}/{hashlib.sha256(key).hexdigest()[:16]}"
            insert_if_absent(session, SecretRow, name=name, wrapped=self.check(session, True).seal(key, name))

    def new_wrapped_key(self, session: Session, subject: int) -> bytes:
        return self.check(session, hold=True).seal(secrets.token_bytes(KEY_BYTES), f"key/{subject}")

    def cipher(self, subject: int, wrapped: bytes) -> Cipher:
        """Return the subject's cipher, given their wrapped key."""
        return Cipher(self.subject_key(subject, wrapped))

    def note_damage(self, subject: int, error: Damaged) -> None:
        if subject not in self.damaged:
            self.damaged.add(subject)
            log.error("a subject is refused, and msdgr export names them: %s", error)

    def subject_key(self, subject: int, wrapped: bytes) -> bytes:
        if found := self._try_masters(wrapped, f"key/{subject}"):
            return found[1]
        with self._database.reading() as session:  # A missing master key must not be taken for damage.
            self.check(session)
            self._check_old_key(session)
        raise Damaged(f"The value key/{subject} is damaged in the database. Go back to a backup.")
