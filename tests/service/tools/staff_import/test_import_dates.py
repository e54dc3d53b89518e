"""Dates as spreadsheets and staff systems save them."""

from zoneinfo import ZoneInfo

import pytest

from msdgr_service.tools.staff_import.dates import read_day_or_time

OSLO = ZoneInfo("Europe/Oslo")


def read(text, order=None):
    return read_day_or_time(text, order, OSLO).isoformat()


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-31", "2027/1/31", "2027.01.31.", "20270131", "31.01.2027", "31. 1. 2027", "31/01/2027",
        "31-01-2027", "1/31/2027", "1/31/27", "31.01.27", "31-Jan-27", "31 JANUARY 2027", "Jan 31, 2027",
        "46418", "46418.0", "2027-01-31 00:00:00", "2027-01-31T00:00:00.0000000", "1/31/2027 12:00:00 AM",
        "2027-01-31T00:00:00Z", "2027-01-31T00:00:00.000+01:00", "31st January 2027",
        "Sunday, January 31, 2027",
    ],
)  # fmt: skip
def test_a_day(text):
    assert read(text) == "2027-01-31"


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("31.01.2027 16:00", "2027-01-31T16:00:00+01:00"),
        ("7/31/27 4:00\u202fPM", "2027-07-31T16:00:00+02:00"),
        ("46418,6666666667", "2027-01-31T16:00:00+01:00"),
        ("30 Sept 2027", "2027-09-30"),
        ("Sept. 30, 2027 4:00 p.m.", "2027-09-30T16:00:00+02:00"),
        ("30-SEPT-27 4 pm", "2027-09-30T16:00:00+02:00"),
        ("30 September 2027 at 12:30 a.m. GMT", "2027-09-30T00:30:00+00:00"),
        ("2027-01-31 16:00:00-05", "2027-01-31T16:00:00-05:00"),
        ("9999-12-31 23:59:59", "9999-12-31"),
        ("2958465.9999999", "9999-12-31"),
    ],
)
def test_a_time_is_in_the_site_s_zone_unless_it_has_its_own(text, time):
    assert read(text) == time


def test_the_order_decides_an_ambiguous_date_and_leaves_iso_dates_alone():
    orders = ("dmy", "mdy", "ymd")
    assert [read("03/04/27", order) for order in orders] == ["2027-04-03", "2027-03-04", "2003-04-27"]
    assert {read("2027-03-04", order) for order in orders} == {"2027-03-04"}
    assert read("04/04/2027") == "2027-04-04"


@pytest.mark.parametrize(
    ("text", "order", "cause"),
    [
        ("03/04/2027", None, "ambiguous"),
        ("03.04.2027 16:00", None, "ambiguous"),
        ("27/01/31", None, "ambiguous"),
        ("1/31/2027", "dmy", "in the order dmy"),
        ("12/31/99", None, "four digits"),
        ("2027-02-30", None, "not a date"),
        ("2027", None, "not a date"),
        ("0", None, "not a date"),
        ("########", None, "not a date"),
        ("2027-01-31 16:00 CET", None, "time that cannot be read"),
    ],
)
def test_a_date_that_is_not_certain_is_refused(text, order, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, order)
