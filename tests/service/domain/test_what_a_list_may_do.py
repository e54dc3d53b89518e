"""The rule that an untrusted row never gives access, for any profile and any row."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from msdgr_service.domain.profiles import Profile
from msdgr_service.domain.what_a_list_may_do import UNTRUSTED, Row, change_by_row

ZONE = ZoneInfo("Australia/Sydney")
START = datetime(2030, 1, 1, tzinfo=UTC)
MOMENTS = [(START + timedelta(hours=hour)).astimezone(ZONE) for hour in range(-48, 120, 3)]
DAYS = st.none() | st.dates(date(2030, 1, 1), date(2030, 1, 3))
LIMITS = DAYS | st.sampled_from(MOMENTS)
FIELDS = {
    "groups": st.lists(st.sampled_from("abc"), unique=True),
    "valid_from": LIMITS,
    "valid_until": LIMITS,
    "erase_on": DAYS,
    "suspended": st.booleans(),
}
FLAGS = dict.fromkeys(("suspended_by_list", "left_list", "row_unreadable"), st.booleans())


def access(profile):
    """Return each time and door at which the subject may pass. The door None has no groups."""
    return {
        (now, door) for now in MOMENTS if profile.status(now) == "active" for door in [None, *profile.groups]
    }


@settings(max_examples=200)
@given(
    st.fixed_dictionaries(FIELDS | FLAGS),
    st.fixed_dictionaries({}, optional=FIELDS),
    st.sampled_from(UNTRUSTED),
    st.sampled_from(["staff", None]),
)
def test_an_untrusted_row_takes_away_what_it_would_if_trusted_and_gives_nothing(
    stored, cells, trust, list_name
):
    before = Profile(subject_id="ann", metadata={}, created_at=START, **stored)
    after = change_by_row(before, Row(cells, {}, list_name, trust, "new"), ZONE).after
    assert access(after) <= access(before)
    assert after.erase_on == before.erase_on
    without_erasure = {name: value for name, value in cells.items() if name != "erase_on"}
    trusted = change_by_row(before, Row(without_erasure, {}, list_name, "confirmed"), ZONE).after
    assert access(after) == (set() if trust == "unreadable" else access(before) & access(trusted))
