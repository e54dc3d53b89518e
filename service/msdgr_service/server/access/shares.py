"""Divides what a server has a limited amount of among the keys, so that no key can take all of it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from msdgr.errors import Code
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.server.access.limits import RetryLater


class Shares:
    """An amount, such as places in a queue, of which a key may hold only as much as is still free.

    The whole amount is twice `share`. So a key alone can take `share`, a second busy key half of that,
    and so on. An admin key can always take `for_admins`, so that it can revoke the others.
    """

    def __init__(self, share: int, refusal: str, for_admins: int = 0) -> None:
        self._whole, self._refusal, self._for_admins = 2 * share, refusal, min(for_admins, share)
        self._held: Counter[str] = Counter()
        self.used = 0

    def take(self, key: Key, amount: int) -> None:
        """Add the amount to what the key holds, or raise `overloaded`."""
        allowed = max(self._whole - self.used, self._for_admins if key.may(Scope.ADMIN) else 0)
        if self._held[key.key_id] + amount > allowed:
            raise RetryLater(Code.OVERLOADED, self._refusal, 1)
        self._held[key.key_id] += amount
        self.used += amount

    def give_back(self, key: Key, amount: int) -> None:
        self._held[key.key_id] -= amount
        self.used -= amount
        if not self._held[key.key_id]:
            del self._held[key.key_id]

    @contextmanager
    def holding(self, key: Key, amount: int) -> Iterator[None]:
        self.take(key, amount)
        try:
            yield
        finally:
            self.give_back(key, amount)
