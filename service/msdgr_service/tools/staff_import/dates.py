"""Read days and times as spreadsheets and staff systems save them. An ambiguous one is never guessed."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]

SERIAL_ZERO = datetime(1899, 12, 30)  # Spreadsheets count days from here.
# These are the years 1954 to 2173. A smaller number is a year or a count.
SERIAL_NUMBER = re.compile(r"[2-9]\d{4}(?:[.,]\d+)?")
LAST_SERIAL_NUMBER = re.compile(r"2958465(?:[.,]\d+)?")  # 9999-12-31
DAY_AND_CLOCK = re.compile(
    r"(.*?)(?:(?:\sat\s|[T,\s]+)(\d\d?(?::\d\d|\s?[ap]\.?\s?m\b).*))?", re.DOTALL | re.I
)
# A weekday, and the ending of "31st", say nothing more.
FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b( of\b)?", re.I)
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I%p", "%I:%M%p", "%I:%M:%S%p")
DAY_FORMATS = {"dmy": "%d {month} {year}", "mdy": "{month} %d {year}", "ymd": "{year} {month} %d"}
LAST_SHORT_YEAR = 2068  # strptime reads 69 to 99 as the last century, but 99 often means "never".


class AmbiguousDate(ValueError):
    """A text that is a valid day in several orders."""

    def __init__(self, days: set[date]) -> None:
        readings = " or ".join(map(str, sorted(days)))
        super().__init__(f"is ambiguous: it can be {readings}. Give --date-order dmy, mdy or ymd")
        self.days = sorted(days)


@lru_cache(maxsize=4096)
def read_day_or_time(text: str, order: DateOrder | None, zone: tzinfo) -> date:
    """Return a day or a time, or raise a ValueError that says what is wrong with the text.

    A time without a zone is in `zone`. Midnight, with or without a zone, stands for the whole day, because
    that is how many programs save a day.
    """
    if LAST_SERIAL_NUMBER.fullmatch(text):
        return date.max
    if SERIAL_NUMBER.fullmatch(text):
        moment = SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 24 * 3600))
    else:
        parts = DAY_AND_CLOCK.fullmatch(text[:100])
        assert parts
        moment = datetime.combine(_day(parts[1], order), _clock(parts[2]) if parts[2] else time())
    # Staff systems write the year 9999 for "no end". A time in it may not fit in another zone.
    if moment.year == date.max.year or moment.time() == time():
        return moment.date()
    # The offset is fixed, because Python never finds a time in a repeated hour equal to one of another zone.
    return moment if moment.tzinfo else datetime.fromisoformat(moment.replace(tzinfo=zone).isoformat())


def _day(text: str, order: DateOrder | None) -> date:
    if re.fullmatch(r"(19|20|99)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    words = re.split(r"[-./,\s]+", re.sub(r"(?i)\bsept\b", "sep", FILLER.sub("", text)).strip("., "))
    named_month = any(word.isalpha() for word in words)
    orders: list[str]
    if re.fullmatch(r"\d{4}", words[0]):
        orders = ["ymd"]
    elif named_month:
        orders = ["ymd"] if order == "ymd" and len(words[-1]) <= 2 else ["dmy", "mdy"]
    elif order:
        orders = [order]
    else:
        orders = ["dmy", "mdy"] if "." in text else ["dmy", "mdy", "ymd"]
    days = set()
    for each in orders:
        short_year = len(words[0 if each == "ymd" else -1]) != 4
        for month in ("%b", "%B") if named_month else ("%m",):
            with suppress(ValueError):
                form = DAY_FORMATS[each].format(month=month, year="%y" if short_year else "%Y")
                day = datetime.strptime(" ".join(words), form).date()
                if not short_year or 2000 <= day.year <= LAST_SHORT_YEAR:
                    days.add(day)
    if len(days) > 1:
        raise AmbiguousDate(days)
    if not days:
        in_order = f" in the order {order}" if order else ""
        raise ValueError(f"is not a date{in_order}. Write it as 2027-01-31, with all four digits of the year")
    return days.pop()


def _clock(text: str) -> time:
    text = re.sub(r"(\.\d{6})\d+", r"\1", "".join(text.upper().split()))
    text = re.sub(r"([AP])\.M\.?", r"\1M", re.sub("(UTC|GMT)(?=[+-])", "", text))
    text = re.sub("UTC|GMT", "Z", text)
    text = re.sub(r"([+-]\d\d)$", r"\1:00", text)
    for form in (clock + zone for clock in CLOCKS for zone in ("", "%z")):
        with suppress(ValueError):
            return datetime.strptime(text, form).timetz()
    raise ValueError("has a time that cannot be read. Write it as 2027-01-31 16:00")
