"""The site's time: its time zone, and whether this machine's clock can be trusted.

The database keeps a trusted time, which running servers move on by the seconds that really pass. A clock
that differs from it has jumped, or all servers were off. Nothing can tell these apart, so such a clock is
doubted until it has held for an hour for each day of the difference. Meanwhile nothing is deleted by time.
"""

import logging
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlalchemy import func, select
from sqlalchemy.orm import Session
from tzlocal import get_localzone_name

from msdgr.errors import SetupError
from msdgr_service.store.database.connections import Database
from msdgr_service.store.database.tables import AuditRow, SiteRow
from msdgr_service.store.database.times import MICROSECOND, TOLERANCE, from_microseconds, now_in_microseconds

log = logging.getLogger(__name__)

DIFFERENCE_PER_WAIT = 24
# If a server starts with a clock that is up to this far ahead, it has most likely been off.
LONGEST_DOWNTIME = timedelta(days=90) // MICROSECOND


def _steady() -> int:
    """Return the microseconds on a clock that never jumps."""
    return time.monotonic_ns() // 1000


def _locked_site(session: Session) -> SiteRow:
    return session.get_one(SiteRow, 1, with_for_update=True)


class Clock:
    """Threads may share this. All times that it returns are in the site's time zone."""

    def __init__(self, database: Database, zone: str | None) -> None:
        """Read the site's time. A `zone` replaces the stored one, and a new database takes the machine's."""
        self._database, self._has_warned = database, False
        with database.writing() as session:
            site, machine = _locked_site(session), now_in_microseconds()
            self.zone = _zone_named(zone or site.time_zone or _machine_zone())
            if site.time_zone not in (None, self.zone.key):
                log.warning("the time zone changes from %s to %s on all servers", site.time_zone, self.zone)
            site.time_zone = self.zone.key
            site.trusted_time = site.trusted_time or _first_trusted_time(session, machine)
            ahead, self._offset = machine - site.trusted_time, site.trusted_time - _steady()
        self._downtime = ahead if 0 < ahead <= LONGEST_DOWNTIME else 0

    def _read(self) -> tuple[int, int]:
        """Return the machine's time and the trusted time. They are equal unless the clock is doubted."""
        machine, trusted = now_in_microseconds(), _steady() + self._offset
        return machine, machine if abs(machine - trusted) <= TOLERANCE else trusted

    def _local(self, microseconds: int) -> datetime:
        return from_microseconds(microseconds).astimezone(self.zone)

    def now(self) -> datetime:
        """Return the time. In doubt it is the later one, so that nothing that has ended is valid again."""
        return self._local(max(self._read()))

    def earliest_now(self) -> datetime:
        """Return the time. In doubt it is the trusted one, so that nothing becomes valid too early."""
        machine, trusted = self._read()
        return self._local(min(max(machine, trusted), trusted + self._downtime))

    def trusted_now(self) -> datetime | None:
        """Return the time by which things may be deleted, or None while the clock is doubted."""
        machine, trusted = self._read()
        return self._local(machine) if machine == trusted else None

    def tick(self, confirmed: bool = False) -> None:
        """Share the trusted time with the other servers, and follow their time zone.

        With `confirmed`, the machine's clock is trusted at once. One server with the right time keeps
        a doubt from ever growing old, so it outweighs any server with a wrong one.
        """
        with self._database.writing() as session:
            site = _locked_site(session)
            machine, stored = now_in_microseconds(), site.trusted_time or 0
            trusted = max(stored, _steady() + self._offset)
            since, difference = site.doubted_since or trusted, abs(machine - trusted)
            wait = difference // DIFFERENCE_PER_WAIT - (trusted - since)
            agrees = min(difference, abs(machine - stored)) <= TOLERANCE
            if confirmed or agrees or wait <= 0:
                trusted, site.doubted_since, self._downtime = machine, None, 0
            else:
                site.doubted_since = since
            site.trusted_time, self._offset = trusted, trusted - _steady()
            self.zone = ZoneInfo(site.time_zone or self.zone.key)
        if trusted != machine and not self._has_warned:
            log.warning(
                "the clock says %s, but the last trusted time is %s, so nothing is erased or deleted by "
                "time. If the clock is wrong, correct it. If it is right, deleting resumes by itself in "
                "%.1f hours, or when you run msdgr trust-clock",
                *(f"{self._local(each):%Y-%m-%d %H:%M}" for each in (machine, trusted)),
                wait * MICROSECOND / timedelta(hours=1),
            )
        self._has_warned = trusted != machine

    def set_zone(self, name: str) -> None:
        zone = _zone_named(name)
        with self._database.writing() as session:
            _locked_site(session).time_zone = zone.key
        self.zone = zone


def _first_trusted_time(session: Session, machine: int) -> int:
    """Return the machine's time, unless an upgraded database was last used very long before it."""
    last_used = session.scalar(select(func.max(AuditRow.time))) or machine
    return machine if machine - last_used <= LONGEST_DOWNTIME else last_used


def _zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SetupError("The time zone must be a name such as UTC or Europe/Oslo.") from None


def _machine_zone() -> str:
    """Return the name of the machine's time zone. A name that disagrees with its local time is not used."""
    local = datetime.now().astimezone()
    with suppress(ZoneInfoNotFoundError, ValueError):
        name = get_localzone_name() or "UTC"
        if local.astimezone(ZoneInfo(name)).utcoffset() == local.utcoffset():
            return name
    raise SetupError(
        "This machine's time zone has no known name. Set MSDGR_TIME_ZONE to a name such as Europe/Oslo."
    )
