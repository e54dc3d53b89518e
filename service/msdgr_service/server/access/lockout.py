"""Locks a subject after too many failed verifications in a row.

Enrolments whose image does not match the subject have a count and a lock of their own. So mistakes at an
enrolment desk never lock a person out of a door.

The counts are in the database, so all servers agree on them, and they outlast a restart.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msdgr.errors import Code
from msdgr_service.domain.keys import Key, Scope
from msdgr_service.server.access.limits import RetryLater
from msdgr_service.store.galleries.records import Subject
from msdgr_service.store.transaction import Transaction


@dataclass(frozen=True)
class Lockout:
    after: int  # how many misses lock a subject; 0 turns lockout off
    duration: timedelta

    def count(self, transaction: Transaction, key: Key, subject: Subject, recognised: bool) -> None:
        """Count a verification. If the subject was locked, raise `locked`, which undoes the transaction.

        Call this in the transaction that records the decision. Parallel attempts then get no more answers
        than the limit allows, and a call that ends without a decision is not counted.
        """
        if not self.after or key.may(Scope.ADMIN):
            return
        attempts, now = transaction.attempts, datetime.now(UTC)
        if recognised:
            until = attempts.reset(subject.id, self.after)
        else:
            until = attempts.add_miss(subject.id, self.after, now + self.duration)
        if until:
            raise RetryLater(
                Code.LOCKED,
                "The subject is locked after too many failed verifications. An admin can unlock them.",
                (until - now).total_seconds(),
            )

    def check_enrolment(self, transaction: Transaction, subject: Subject) -> None:
        """Raise `locked` if too many images were refused because they did not match the subject."""
        if self.after and (locks := transaction.attempts.at_enrolment.locks([subject.id], self.after)):
            raise RetryLater(
                Code.LOCKED,
                "Too many images did not match this subject, so adding images is locked. "
                "Use a key with the scope edit, or ask an admin to unlock the subject.",
                (locks[subject.id] - datetime.now(UTC)).total_seconds(),
            )

    def count_refused_enrolment(self, transaction: Transaction, subject: Subject) -> None:
        """Count an image that did not match the subject.

        A match does not reset this count. Somebody with a photo of the subject could otherwise guess forever.
        """
        if self.after:
            transaction.attempts.at_enrolment.add_miss(
                subject.id, self.after, datetime.now(UTC) + self.duration
            )

    def locks(self, transaction: Transaction, subjects: Iterable[Subject]) -> dict[int, datetime]:
        """Return when the lock ends, by internal id, for each of these subjects who is locked."""
        return transaction.attempts.locks([each.id for each in subjects], self.after) if self.after else {}
