"""The table of API keys. A key's secret is long and random, so it is stored as a plain SHA-256."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.keys import Key
from msdgr_service.store.database.connections import Database, insert_if_absent
from msdgr_service.store.database.tables import ApiKeyRow


def digest_of(secret: str) -> bytes:
    return hashlib.sha256(secret.strip().encode(errors="replace")).digest()


def find_key(database: Database, digest: bytes) -> Key | None:
    rows = database.rows("SELECT body FROM api_keys WHERE digest = ?", digest)
    return Key.model_validate_json(rows[0][0]) if rows else None


@dataclass(frozen=True)
class Keys:
    _session: Session

    def create(self, **fields: object) -> tuple[Key, str]:
        """Store a new key, and return it with its secret. The secret cannot be read again later."""
        key = Key.model_validate({**fields, "key_id": secrets.token_hex(8), "created_at": datetime.now(UTC)})
        secret = f"msdgr_{secrets.token_urlsafe(32)}"
        self._session.add(ApiKeyRow(id=key.key_id, digest=digest_of(secret), body=key.model_dump_json()))
        return key, secret

    def restore(self, key: Key, digest: bytes) -> bool:
        """Add a key from an export. Return False if it is here already."""
        return insert_if_absent(
            self._session, ApiKeyRow, id=key.key_id, digest=digest, body=key.model_dump_json()
        )

    def with_digests(self) -> list[tuple[Key, bytes]]:
        rows = self._session.execute(select(ApiKeyRow.body, ApiKeyRow.digest))
        return [(Key.model_validate_json(body), digest) for body, digest in rows]

    def all(self) -> list[Key]:
        """Return all keys, revoked ones too, oldest first."""
        return sorted((key for key, _ in self.with_digests()), key=lambda key: str(key.created_at))

    def revoke(self, key_id: str, time: datetime | None = None) -> bool:
        """Mark the key as revoked, and return False if it was revoked already.

        It stays in the list, because audit entries refer to it.
        """
        if (row := self._session.get(ApiKeyRow, key_id)) is None:
            raise MsdgrError(Code.NOT_FOUND, "There is no key with that key_id. List the keys to find it.")
        key = Key.model_validate_json(row.body)
        revoked = key.model_copy(update={"revoked_at": key.revoked_at or time or datetime.now(UTC)})
        row.body = revoked.model_dump_json()
        return key.revoked_at is None
