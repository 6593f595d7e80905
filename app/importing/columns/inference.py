"""Decides a column's type from all its values."""

import re
from collections import Counter

from app.core.table import ColumnType
from app.core.values import category_key, name_key
from app.core.values.dates import parse_date
from app.core.values.numbers import parse_number
from app.importing.columns.clues import FormatClues
from app.importing.columns.distinct import DistinctCells
from app.importing.formats.sheet import kind_of
from app.importing.notes import Notes, listed, quoted

# More distinct numbers or dates than this are quantities, and a word among them is a slip.
_FEW = 10
_FEW_WITH_BANDS = 50
_SAMPLE = 200
_BAND = re.compile(r"[<>≤≥]=? ?\d.*|.*\d ?(?:\+|(?:or )?(?:more|less)|plus|and over)|\d+ ?(?:-|to) ?\d+")
_MISTYPED = re.compile(r"(?=.*\d)[-\d.,OoIl]+")
_LETTERED = re.compile(r"[A-Za-z]{1,3}\d+")
_PADDED = re.compile(r"\0 *0\d")
_LONG_DIGITS = re.compile(r"\0 *\d{16,} *\0")
_COMPACT_DATE = re.compile(r"(?:19|20)\d{6}")
_COMPACT_OR_SERIAL_DATE = re.compile(r"(?:19|20)\d{6}|\d{5}(?:\.\d+)?")
_DATE_NAME = re.compile(
    r"(?<!to[ _])(?<![a-z])(?:date|dob|opened|closed|issued|born)(?:[ _](?:of.*|on|at))?$|^date[ _]"
)
_ID_NAME = re.compile(r"(?:.*[ _])?(?:id|ref|reference|name|uuid|email|url)")
_PROSE_NAME = re.compile(r"(?:.*[ _])?(?:title|desc|description|comments?|notes?|remarks?|address)")
_SERIAL = re.compile(r"(\D+)(\d{1,18})")


def infer_type(name: str, distinct: DistinctCells, notes: Notes) -> tuple[ColumnType, FormatClues]:
    """A column's type and clues. If it holds numbers or dates, the clues' `strays` are typos."""
    sample = distinct.cells[:: len(distinct.cells) // _SAMPLE + 1]
    kinds = Counter(map(kind_of, sample))
    values = kinds["number"] + kinds["date"]
    if values and 3 * values >= kinds["word"]:
        is_date = kinds["date"] > kinds["number"] or _are_dates_as_digits(name, distinct)
        value_type: ColumnType = "date" if is_date else "number"
        clues = distinct.clues(value_type)
        if _are_words_with_strays(distinct, clues.strays):
            few = (cell for cell in distinct.cells if kind_of(cell) == value_type)
            notes.warn(
                "mixed_column",
                f"{quoted(name)} holds words, and in a few rows {value_type}s such as {listed(few, 3)}. "
                "It is read as words. Check those rows.",
            )
        elif _holds_values(distinct, clues.strays):
            if is_date or not _are_codes(distinct):
                return value_type, clues
        elif len(distinct.counts) > max(2 * len(clues.strays), _FEW):
            notes.warn(
                "mixed_column",
                f"{quoted(name)} holds {listed(sorted(clues.strays), 3)} among its {value_type}s, "
                "so it is not read as such. If those stand for blanks, name each with missing.",
            )
    return ("text" if _is_text(name_key(name), distinct) else "category"), FormatClues()


def _are_dates_as_digits(name: str, distinct: DistinctCells) -> bool:
    """Such as 20240131, or a spreadsheet's 45322 in a column that is named as a date."""
    pattern = _COMPACT_OR_SERIAL_DATE if _DATE_NAME.search(name_key(name)) else _COMPACT_DATE
    keys = (
        category_key(cell) for cell in distinct.cells if kind_of(cell) not in ("missing", "blank", "date")
    )
    return all(pattern.fullmatch(key) and parse_date(key) for key in keys)


def _are_words_with_strays(distinct: DistinctCells, words: set[str]) -> bool:
    """Whether a few words fill most rows, though most of the different cells are numbers or dates."""
    if len(words) < 2 or len(distinct.counts) - len(words) <= _FEW:
        return False
    return 4 * sum(distinct.counts[word] for word in words) > 3 * distinct.counts.total()


def _holds_values(distinct: DistinctCells, strays: set[str]) -> bool:
    if not strays:
        return True
    values = len(distinct.counts) - len(strays)
    if values <= _FEW_WITH_BANDS and all(_BAND.fullmatch(name_key(stray)) for stray in strays):
        return False
    if values > _FEW:
        stray_rows = sum(distinct.counts[stray] for stray in strays)
        return 4 * len(strays) <= values or 10 * stray_rows <= distinct.rows
    if values <= 2 * len(strays) or any(distinct.counts[stray] > 1 for stray in strays):
        return False
    # In a small file, amounts give themselves away by being long and by not repeating.
    are_amounts = distinct.counts.total() == len(distinct.counts) and all(
        len(str(cell)) > 2 for cell in distinct.counts
    )
    return are_amounts or all(_MISTYPED.fullmatch(stray.strip()) for stray in strays)


def _are_codes(distinct: DistinctCells) -> bool:
    """Whether reading the digits as numbers would lose something."""
    largest = max(map(abs, distinct.numbers), default=0)
    if _LONG_DIGITS.search(distinct.joined) or (isinstance(largest, int) and largest >= 10**15):
        return True
    if len(distinct.cells) <= _FEW and _is_flag(distinct):
        return True
    if _are_lettered_codes(distinct):
        return True
    if not _PADDED.search(distinct.joined):
        return False
    spellings = {text for text in map(str.strip, distinct.texts) if text.isdigit()}
    spellings.update(map(category_key, distinct.numbers))
    return len({spelling.lstrip("0") for spelling in spellings}) < len(spellings)


def _are_lettered_codes(distinct: DistinctCells) -> bool:
    """Whether cells such as R24 are grades, regions or ids, and not amounts in rand."""
    texts = (text.strip() for text in distinct.texts if kind_of(text) == "number")
    if distinct.numbers or not distinct.texts or not all(map(_LETTERED.fullmatch, texts)):
        return False
    are_ids = len(distinct.counts) == distinct.rows and len(set(map(len, distinct.texts))) == 1
    is_padded = re.search(r"[A-Za-z]0\d", distinct.joined) is not None
    numbers = sorted(int(match[2]) for match in map(_SERIAL.fullmatch, distinct.texts) if match)
    are_counted = bool(numbers) and numbers[-1] - numbers[0] < 10 * len(numbers)
    return are_ids or is_padded or are_counted


def _is_flag(distinct: DistinctCells) -> bool:
    """One digit against one word, as in a target of 1 and -, has two values rather than one and a blank."""
    keys = sorted(set(map(category_key, distinct.counts)) - {""}, key=lambda key: not parse_number(key))
    return len(keys) == 2 and len(keys[0]) == 1 and kind_of(keys[1]) == "missing"


def _is_text(name: str, distinct: DistinctCells) -> bool:
    """Whether the values name single records or are prose, rather than groups of records."""
    values, filled = len(distinct.counts), distinct.counts.total()
    if values < 3:
        return False
    if values == distinct.rows and (values >= 20 or _ID_NAME.fullmatch(name) or _are_serial(distinct.texts)):
        return True
    if values < 20:
        return False
    length = len(distinct.joined) / len(distinct.cells) - 1
    if 2 * values > filled and (length > 6 or distinct.numbers or (values > 100 and values > 0.95 * filled)):
        return True
    has_long_tail = values > 1000 and length > 10 and 2 * list(distinct.counts.values()).count(1) > values
    return has_long_tail or (values > 50 and (length > 60 or _PROSE_NAME.fullmatch(name) is not None))


def _are_serial(texts: list[str]) -> bool:
    parts = [match.groups() for match in map(_SERIAL.fullmatch, map(str.strip, texts)) if match]
    return len(parts) == len(texts) > 7 and len({prefix for prefix, _ in parts}) == 1  # fewer may be grades
