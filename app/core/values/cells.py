"""One cell, from a file or from JSON, read in its column's format."""

from collections.abc import Callable
from functools import lru_cache

from app.core.table import Value
from app.core.values.dates import read_date
from app.core.values.flags import flag_synonyms
from app.core.values.formats import USUAL_MISSING, BadValueError, ColumnFormat
from app.core.values.numbers import finite, read_number
from app.core.values.text import as_text, category_key

Reader = Callable[[object], Value]


@lru_cache(maxsize=1024)
def cell_reader(format: ColumnFormat) -> Reader:
    """The function that reads one cell. It gives None for a blank, and raises BadValueError in doubt."""
    declared = frozenset(map(category_key, format.missing))
    if format.type == "number":
        return _number_reader(format, declared)
    if format.type == "date":
        return _date_reader(format, declared | USUAL_MISSING | {""})
    return _flag_reader(declared, format.flag) if format.flag else _text_reader(declared)


def _number_reader(format: ColumnFormat, declared: frozenset[str]) -> Reader:
    blanks = declared | USUAL_MISSING | {""}
    has_missing_codes = format.has_missing_codes
    point = "." if format.decimal == "." else ""

    def read(cell: object) -> Value:
        # Nearly every cell is a plain number, which needs none of the parsing below.
        if not has_missing_codes:
            if type(cell) is float or type(cell) is int:
                return cell + 0.0 if -1e300 < cell < 1e300 else finite(cell)
            if (
                type(cell) is str
                and len(cell) < 30
                and cell.isascii()
                and cell.replace(point, "", 1).isdigit()
            ):
                return float(cell)
        if category_key(cell) in blanks:
            return None
        if isinstance(cell, bool):
            raise BadValueError("is true or false, not a number")
        return finite(cell) if isinstance(cell, int | float) else read_number(as_text(cell), format)

    return read


def _date_reader(format: ColumnFormat, blanks: frozenset[str]) -> Reader:
    def read(cell: object) -> Value:
        return None if category_key(cell) in blanks else read_date(as_text(cell), format.day_first)

    return read


def _text_reader(declared: frozenset[str]) -> Reader:
    def read(cell: object) -> Value:
        text = as_text(cell)
        return None if not text or (declared and category_key(text) in declared) else text

    return read


def _flag_reader(declared: frozenset[str], spellings: tuple[str, ...]) -> Reader:
    read_text, synonyms = _text_reader(declared), flag_synonyms(spellings)

    def read(cell: object) -> Value:
        text = read_text(cell)
        return text and synonyms.get(category_key(text), text)

    return read
