"""The calls that create, list and revoke API keys. They need only the database, so commands run them too."""

from difflib import get_close_matches

from msdgr_client.answers import ApiKey, IssuedKey, KeyList
from msdgr_service.domain.keys import Key, Scope, local_actor
from msdgr_service.schemas.requests import KeyRequest, NewKey, Request
from msdgr_service.server.admin.groups import galleries_named, groups_in_use, with_usual_groups
from msdgr_service.server.audit.record import Recorder
from msdgr_service.store.installation import Installation
from msdgr_service.store.transaction import Transaction


def get_own_key(installation: Installation, key: Key, request: Request) -> ApiKey:
    """Return what the caller's key may do."""
    return ApiKey(**key.model_dump(), last_seen=installation.last_seen.keys().get(key.key_id))


def list_keys(installation: Installation, key: Key, request: Request) -> KeyList:
    """Return all keys, revoked ones too, without their secrets."""
    with installation.store.read_transaction() as transaction:
        keys = transaction.keys.all()
    last_seen = installation.last_seen.keys()
    return KeyList(keys=[ApiKey(**each.model_dump(), last_seen=last_seen.get(each.key_id)) for each in keys])


def create_key(installation: Installation, key: Key, request: NewKey) -> IssuedKey:
    """Create a key. Only this answer shows its secret."""
    with installation.store.read_transaction() as reading:
        (request,) = with_usual_groups(installation.store, reading, request)
        warnings = _unknown_groups(installation, reading, request)
    with installation.store.transaction() as transaction:
        issued = _issue(transaction, key, request)
    return issued.model_copy(update={"warnings": issued.warnings + warnings})


def _unknown_groups(installation: Installation, transaction: Transaction, request: NewKey) -> list[str]:
    """Return a warning for each of the key's groups that has no member, because it may be misspelt."""
    if not request.groups:
        return []
    in_use = groups_in_use(installation.store, galleries_named(transaction, request.galleries))
    known, warnings = {name.casefold(): name for name in sorted(in_use)}, []
    for name in sorted(set(request.groups) - in_use):
        near = get_close_matches(name.casefold(), known, 1)
        hint = f" Did you mean {known[near[0]]}?" if near else ""
        warnings.append(
            f"Nobody is in the group {name} yet.{hint} If it is misspelt, revoke this key and create another."
        )
    return warnings


def revoke_key(installation: Installation, key: Key, request: KeyRequest) -> None:
    """Revoke a key. It stops working on every server at once, in open streams too."""
    with installation.store.transaction() as transaction:
        transaction.keys.revoke(request.key_id)
        Recorder(transaction, key).key_revoked(request.key_id)


def create_first_key(installation: Installation) -> IssuedKey | None:
    """Create an admin key, unless MSDGR_API_KEY is set or the database has ever had one."""
    if installation.settings.admin_key:
        return None
    with installation.store.transaction() as transaction:
        if any(key.may(Scope.ADMIN) for key in transaction.keys.all()):
            return None
        request = NewKey(name="first key", scopes=[Scope.ADMIN], rate_limit=0)
        return _issue(transaction, local_actor("first-start"), request)


def _issue(transaction: Transaction, key: Key, request: NewKey) -> IssuedKey:
    issued, secret = transaction.keys.create(**request.terms())
    Recorder(transaction, key).key_created(issued.key_id, request)
    warnings = [
        f"There is no gallery named {name} yet. If the name is misspelt, revoke this key and create another."
        for name in request.galleries
        if transaction.find_gallery(name) is None
    ]
    if issued.is_expired(transaction.clock.now()):
        warnings.append("The key has expired already. Check expires_at and its time zone.")
    return IssuedKey(**issued.model_dump(), key=secret, warnings=warnings)
