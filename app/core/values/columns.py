"""A whole column of cells, read in a few calls. Each value is the one that `cell_reader` gives.

Numbers go straight to `float` where a look at the joined text shows that to be right. Any other column is
read once for each different cell.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress, filterfalse
from typing import Any, NamedTuple

from app.core.table import Value
from app.core.values.cells import cell_reader
from app.core.values.formats import BadValueError, ColumnFormat

# No cell of a file holds NUL, so many cells can be joined with it and handled in one call.
SEPARATOR = "\0"

_LEADING_ZERO = re.compile(r"0(?<![0-9.,]0)")
_DIGITS_AS_ONES = str.maketrans("0123456789\1", "11111111110")
_PLAIN_AS_ONES = bytes.maketrans(b"0123456789-.", b"1" * 12)
_TOO_LONG = b"1" * 30
_AFFIXES = " \xa0\u202f'%$€£)"
_TO_PLAIN = {".": str.maketrans("(", "-", _AFFIXES + ","), ",": str.maketrans("(,", "-.", _AFFIXES + ".")}
_MIN_CELLS_FOR_SHAPES = 200


class ColumnValues(NamedTuple):
    """A value for each cell. A bad cell has None, and its error stands in `errors` under its position."""

    values: list[Value]
    errors: dict[int, BadValueError]


def python_floats(joined: str) -> list[Value]:
    """The values of plain numbers and blanks that are joined by commas."""
    return [float(cell) + 0.0 if cell else None for cell in joined.split(",")]  # adding 0.0 makes 0.0 of -0.0


def read_column(
    cells: Sequence[Any],
    format: ColumnFormat,
    cache: dict[Any, Value] | None = None,
    floats: Callable[[str], list[Value]] = python_floats,
) -> ColumnValues:
    """A caller that reads one column in slices may keep `cache` between them, and bounds its size."""
    if cache:
        with suppress(KeyError, TypeError):
            return ColumnValues(list(map(cache.__getitem__, cells)), {})
    if format.type == "number" and not format.has_missing_codes:
        with suppress(TypeError, ValueError):
            if _are_plain_numbers(joined := ",".join(cells), len(cells), format):
                return ColumnValues(floats(joined), {})
    try:
        distinct = set(cells)
    except TypeError:  # a list or an object among them
        return _read_each(cells, format)
    if not set(map(type, distinct)) <= {str, type(None)}:  # in a set, true passes for 1
        return _read_each(cells, format)

    known = {} if cache is None else cache
    unread = list(filterfalse(known.__contains__, distinct))
    if format.type == "number" and len(unread) >= _MIN_CELLS_FOR_SHAPES:
        known.update(_numbers_by_shape(list(filter(None, unread)), format))
        unread = list(filterfalse(known.__contains__, unread))
    try:
        known.update(zip(unread, map(cell_reader(format), unread), strict=True))
    except BadValueError:
        return _read_each(cells, format)
    return ColumnValues(list(map(known.__getitem__, cells)), {})


def shapes(texts: Collection[str]) -> list[str]:
    """Each text with 1 for every digit but a leading zero. A million amounts have a dozen shapes."""
    joined = SEPARATOR.join(texts).replace("\1", "?")  # frees that character to stand for a leading zero
    return _LEADING_ZERO.sub("\1", joined).translate(_DIGITS_AS_ONES).split(SEPARATOR) if texts else []


def _read_each(cells: Sequence[Any], format: ColumnFormat) -> ColumnValues:
    read = cell_reader(format)
    values: list[Value] = []
    errors = {}
    for cell in cells:
        try:
            values.append(read(cell))
        except BadValueError as error:
            errors[len(values)] = error.with_traceback(None)
            values.append(None)
    return ColumnValues(values, errors)


def _are_plain_numbers(joined: str, cells: int, format: ColumnFormat) -> bool:
    """Whether all the joined cells are short texts of nothing but digits, minus signs and decimal points."""
    ones = joined.encode().translate(_PLAIN_AS_ONES)
    only_commas_between = cells > 0 and ones.translate(None, b"1") == b"," * (cells - 1)
    return only_commas_between and _TOO_LONG not in ones and (format.decimal == "." or "." not in joined)


def _numbers_by_shape(texts: list[str], format: ColumnFormat) -> Iterable[tuple[str, float]]:
    """Each text and its value, for the shapes that need only be stripped of units and grouping."""
    if format.fractions or format.has_missing_codes:
        return ()
    read, table = cell_reader(format), _TO_PLAIN[format.decimal or "."]

    def is_simple(shape: str) -> bool:
        try:
            return "e" not in shape.lower() and float(shape.translate(table)) == read(shape)
        except ValueError:
            return False

    all_shapes = shapes(texts)
    if len(all_shapes) != len(texts):  # some text holds the separator
        return ()
    simple = set(filter(is_simple, set(all_shapes)))
    texts = list(compress(texts, map(simple.__contains__, all_shapes)))
    plain = SEPARATOR.join(texts).translate(table).split(SEPARATOR) if texts else []
    return zip(texts, map((0.0).__add__, map(float, plain)), strict=True)
