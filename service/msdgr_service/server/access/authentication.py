"""Which key a caller holds."""

import hmac

from msdgr.errors import Code, MsdgrError
from msdgr_service.domain.keys import Key, local_actor
from msdgr_service.store.installation import Installation
from msdgr_service.store.keys.api_keys import digest_of, find_key


def authenticate(installation: Installation, authorization: str | None) -> Key:
    """Return the key that an Authorization header names, unless it is unknown, revoked or expired."""
    scheme, _, secret = (authorization or "").partition(" ")
    if scheme.lower() != "bearer":
        raise MsdgrError(Code.UNAUTHENTICATED, "A key is needed. Send the header Authorization: Bearer KEY.")
    digest, admin_key = digest_of(secret), installation.settings.admin_key
    if admin_key and hmac.compare_digest(digest, digest_of(admin_key)):
        return local_actor("environment")
    key = find_key(installation.database, digest)
    if key is None or key.revoked_at:
        raise MsdgrError(Code.UNAUTHENTICATED, "The key is unknown or revoked. Ask for a new one.")
    if key.is_expired(installation.now()):
        raise MsdgrError(Code.UNAUTHENTICATED, "The key has expired. Ask for a new one.")
    return key
