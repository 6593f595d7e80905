"""Numbers as people write them: either decimal mark, grouped digits, a unit, a bracketed minus."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from app.core.values.formats import BadValueError, ColumnFormat
from app.core.values.text import name_key
from app.core.values.units import take_unit

_MAX_LENGTH = 100
_SIGNS = {"#": "", "+#": "", "-#": "-", "#-": "-", "(#)": "-"}
_PLAIN_MARKS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\u2019": "'"})
_PARTS = re.compile(r"([^0-9]*?)([.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?:e([-+]?[0-9]{1,4}))?([^0-9]*)")
_DIGITS = {
    ".": re.compile(
        r"(?:\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"  # or 12,34,567
    ),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\1\d{3})*)(?:,\d+)?"),
}
_UNGROUPED = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class WrittenNumber(NamedTuple):
    """A number as it is spelt. `readings` has its plain digits under each decimal mark that fits."""

    readings: dict[str, str]
    exponent: int
    unit: str | None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def parse_number(text: str) -> WrittenNumber | None:
    text = name_key(text).translate(_PLAIN_MARKS)
    if len(text) > _MAX_LENGTH:
        return None
    parts = _PARTS.fullmatch(text)
    if parts is None:
        return _accounting_zero(text)
    before, digits, exponent, after = parts.groups()
    affixes = _sign_and_unit(f"{before}#{after}")
    if affixes is None:
        return None
    sign, unit = affixes
    readings = {
        mark: sign + digits.translate(_UNGROUPED[mark])
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    return WrittenNumber(readings, int(exponent or 0), unit) if readings else None


def read_number(text: str, format: ColumnFormat) -> float:
    """The number that a text spells. The column's decimal mark settles only one such as 1.234."""
    number = parse_number(text)
    if number is None:
        raise BadValueError("is not a number")
    if number.unit and format.unit and number.unit != format.unit:
        raise BadValueError(f"is in {number.unit}, but the column is in {format.unit}")
    if format.decimal is None and number.is_ambiguous:
        raise BadValueError("may hold a decimal mark or a thousands separator")
    digits = number.readings.get(format.decimal or ".") or next(iter(number.readings.values()))
    value = float(f"{digits}e{number.exponent}")
    if number.unit == "%" and format.fractions:
        if 0 < abs(value) <= 1:
            raise BadValueError("is a percentage, but the column holds plain numbers between -1 and 1")
        value = float(f"{digits}e{number.exponent - 2}")
    return finite(value)


def finite(number: float) -> float:
    try:
        if math.isfinite(number):
            return number + 0.0  # makes a float of an int, and 0.0 of -0.0
    except OverflowError:
        pass
    raise BadValueError("is not a finite number")


@lru_cache(maxsize=256)
def _sign_and_unit(outline: str) -> tuple[str, str | None] | None:
    """The sign and unit of `outline`, which is a spelling with # for its digits, such as `($#)`."""
    unit, rest = take_unit(outline)
    sign = _SIGNS.get(rest.replace(" ", ""))
    return None if sign is None else (sign, unit)


def _accounting_zero(text: str) -> WrittenNumber | None:
    """A spreadsheet's accounting format writes zero as `$ -`."""
    affixes = _sign_and_unit(text.replace("-", "#")) if "-" in text else None
    if affixes is None or affixes[1] in (None, "%"):
        return None
    return WrittenNumber(dict.fromkeys(_DIGITS, "0"), 0, affixes[1])
