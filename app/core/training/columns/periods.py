# ruff: noqa: RUF001
"""Recognising dates and calendar periods that were read as numbers or categories.

A model that learns from when a loan was made learns the past economy, and meets only later dates in service.
"""

import re
from collections.abc import Collection
from typing import cast

from app.core.table import Column, Value
from app.core.training.columns.identifiers import is_named_as_quantity
from app.core.training.columns.terms import Terms, plain, some_texts

_DATES = Terms(
    """
    date, dt, datetime, timestamp, vintage, cohort, yyyymm, yyyymmdd, year month, fecha, datum, дата, tarih*
    tanggal, tgl, 日期, 日付, 年月
    """
)
_UNITS = Terms(
    """
    year, yr, quarter, qtr, month, week, weekday, day, period, año, ano, mes, trimestre, année, mois, jahr
    quartal, monat, anno, mese, jaar, kwartaal, maand, rok, kwartał, miesiąc, год, квартал, месяц, yıl, ay
    tahun, bulan, 年份, 月份, 季度, 年度, 四半期
    """
)
_EVENTS = Terms(
    """
    orig*, issue*, approv*, appl*, app, fund*, disburs*, book*, list*, creat*, open*, start*, sign*, decision
    calendar, fiscal, report*, snapshot, process, of, the, at, on, d, time, data, de
    """
)
# With one of these, a name with `date` in it is a length of time, a total or a flag.
_NO_DATE = Terms("to date, days, months, years, since, until, before, after, diff, gap, has, is, changed")
_YEAR = r"(?:19|20)\d\d"
_PART = r"(?:[qhtsk] [1-4]|[1-4] [qht]|[wm] \d\d?)"
_PERIOD = re.compile(rf"{_PART} (?:fy )?(?:{_YEAR}|\d\d)|(?:fy )?{_YEAR} {_PART}|fy (?:{_YEAR}|\d\d)")
_DIGIT_DATE = re.compile(rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])?|{_YEAR}[1-4]?")
_MAX_WEEK = 53
# Spreadsheets, SAS and Unix count days or seconds from some year; all have passed this by now.
_MIN_SERIAL = 5000
# A few values may stand for an unknown date.
_MIN_SHARE = 0.9


def why_period(column: Column, distinct: Collection[Value]) -> str | None:
    """What shows it, if anything does. `distinct` holds the column's values, blank apart."""
    name = plain(column.name)
    if len(distinct) < 2:
        return None
    if _DATES.found_in(name) and not _NO_DATE.found_in(name) and not is_named_as_quantity(name.split()[-1]):
        return "Its name stands for a date."
    is_unit = _UNITS.found_in(name) and not _EVENTS.removed_from(_UNITS.removed_from(name))
    if column.type != "number":
        texts = some_texts(distinct)
        periods = sum(bool(_PERIOD.fullmatch(plain(text))) for text in texts)
        return "Its values are calendar periods." if is_unit or periods >= _MIN_SHARE * len(texts) else None
    numbers = cast(Collection[float], distinct)
    if is_unit and max(numbers) <= _MAX_WEEK and all(map(float.is_integer, numbers)):
        return "It numbers calendar periods."
    if is_named_as_quantity(name):
        return None
    if (_UNITS.found_in(name) or len(numbers) >= 3) and _are_written_dates(numbers):
        return "Its numbers are years, months or dates."
    is_event = name.endswith((" at", " on", " d", " time")) or name.startswith("data ")
    if (is_event or is_unit) and min(numbers) >= _MIN_SERIAL and max(numbers) < 3 * min(numbers):
        return "Its numbers count days or seconds from a fixed date."
    return None


def _are_written_dates(numbers: Collection[float]) -> bool:
    """Such as 2021, 20213, 202107 or 20210731."""
    allowed = max(len(numbers) * (1 - _MIN_SHARE), len(numbers) > 3)
    for number in numbers:
        allowed -= not (number.is_integer() and _DIGIT_DATE.fullmatch(f"{number:.0f}"))
        if allowed < 0:
            return False
    return True
