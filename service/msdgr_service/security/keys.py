"""Bearer keys. They are long and random, so a plain SHA-256 is enough to store them."""

import hashlib
import hmac
import secrets
from datetime import UTC, datetime

from sqlalchemy import select

from msdgr.errors import Code, MsdgrError
from msdgr_service.store.database import Database
from msdgr_service.store.tables import ApiKeyRow


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.strip().encode(errors="replace")).digest()


class Keys:
    def __init__(self, database: Database, admin_key: str | None) -> None:
        self._database = database
        self._admin = _digest(admin_key) if admin_key and admin_key.strip() else None

    def make_first(self) -> str | None:
        """A new key, if there is none at all. This is the only time that it can be read."""
        with self._database.writing() as session:
            if self._admin or session.scalar(select(ApiKeyRow.digest).limit(1)):
                return None
            key = f"msdgr_{secrets.token_urlsafe(32)}"
            session.add(ApiKeyRow(digest=_digest(key), created_at=datetime.now(UTC)))
        return key

    def check(self, authorization: str | None) -> None:
        scheme, _, key = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise MsdgrError(
                Code.UNAUTHENTICATED, "A key is needed. Send the header Authorization: Bearer KEY."
            )
        digest = _digest(key)
        if self._admin and hmac.compare_digest(digest, self._admin):
            return
        with self._database.reading() as session:
            if session.get(ApiKeyRow, digest) is None:
                raise MsdgrError(
                    Code.UNAUTHENTICATED,
                    "The key is not known. Use the one that this service was given or showed.",
                )
