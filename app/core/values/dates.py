"""Dates in the usual spellings. A time of day is dropped, and a month alone stands for its first day."""

import re
from datetime import date, timedelta
from typing import Any

from app.core.values.formats import BadValueError
from app.core.values.text import name_key

_MAX_LENGTH = 60
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = r"(?:(?:t|,? |:)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_SPELLINGS = [
    re.compile(_WEEKDAY + spelling + _TIME, re.ASCII)
    for spelling in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3})(?P=mark)(?P<day>\d\d?)",
        rf"(?P<one>\d\d?)(?P<mark>[-/.]) ?(?P<other>\d\d?)(?P=mark) ?{_YEAR}",
        rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"{_NAME}[-/ ]{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d|[a-z]{3})",
        r"(?P<month>\d\d?)[-/](?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]
# A spreadsheet's count of days, from 1927 to 2064.
_SERIAL = re.compile(r"[1-5][0-9]{4}(?:\.[0-9]+)?")
_SERIAL_ZERO = date(1899, 12, 30)
_DAYS_TO_1904 = 1462


def parse_date(text: str) -> dict[bool, str]:
    """The ISO date under each value of `day_first` that gives one; empty if the text is no date."""
    text = name_key(text)
    if len(text) > _MAX_LENGTH:
        return {}
    if _SERIAL.fullmatch(text):
        return dict.fromkeys((True, False), (_SERIAL_ZERO + timedelta(int(text[:5]))).isoformat())
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            parts = match.groupdict()
            break
    else:
        return {}
    if "one" in parts:
        one, other = parts["one"], parts["other"]
        readings = {True: _iso(parts["year"], other, one), False: _iso(parts["year"], one, other)}
        return {day_first: day for day_first, day in readings.items() if day}
    day = _iso(parts["year"], parts["month"], parts.get("day", "1"))
    return {True: day, False: day} if day else {}


def from_1904(cell: Any) -> Any:
    """A count of days from 1904, as some workbooks keep dates, as the usual count. Other cells stay."""
    if isinstance(cell, int | float) and _SERIAL.fullmatch(str(cell + _DAYS_TO_1904)):
        return cell + _DAYS_TO_1904
    return cell


def read_date(text: str, day_first: bool | None) -> str:
    readings = parse_date(text)
    if not readings:
        raise BadValueError("is not a date")
    if day_first in readings:
        return readings[day_first]
    if len(set(readings.values())) > 1:
        raise BadValueError("may have its day or its month first")
    return next(iter(readings.values()))


def _iso(year: str, month: str, day: str) -> str | None:
    century = 0 if len(year) == 4 else 2000 if year < "50" else 1900
    try:
        return date(century + int(year), _MONTHS.get(month) or int(month), int(day)).isoformat()
    except ValueError:
        return None
