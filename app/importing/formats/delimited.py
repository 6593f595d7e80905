"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator

from app.core.values import name_key
from app.core.values.numbers import parse_number
from app.errors import InvalidError
from app.importing.formats.line_reader import LineReader
from app.importing.formats.sheet import Sheet
from app.importing.notes import setting
from app.importing.options import Limits

# The rarer a character is inside values, the earlier it stands, and the earlier one wins a tie.
_DELIMITERS = "\t;|,"
_UNUSUAL_DELIMITERS = {"~": "~", "^": "^", " ": "space"}


def delimited_sheet(
    blocks: Iterator[str], delimiter: str | None, expected: Collection[str], limits: Limits
) -> Sheet:
    """The rows of a text. `expected` holds names that the header should have."""
    reader = LineReader(blocks, limits)
    sample = [line[:10_000] for line in reader.head if line.strip()]
    if delimiter is None:
        _refuse_unusual_delimiter(sample, expected)
        delimiter = _find_delimiter(sample)
    padded = re.search(re.escape(delimiter) + ' +"', "".join(sample)) is not None
    if delimiter == " " and len({len(line.split()) for line in sample}) == 1:
        padded = True  # columns that are lined up with runs of spaces
    return Sheet(
        rows=reader.rows(delimiter, padded),
        decimal="." if delimiter == "," else None,
        starts_quoted=all(line.startswith('"') for line in sample[:3]),
        take_run=reader.take_run,
    )


def count_lines(blocks: Iterator[str]) -> int:
    """A quick count of the rows that are not blank. It errs on the low side."""
    count = quotes = 0
    for block in blocks:
        pieces = block.split('"')
        text = '"'.join(pieces[quotes % 2 :: 2])
        blank = text.count("\n\n") + text.count("\n\r")  # one match may stand for two blank lines
        count += max(text.count("\n") - 2 * blank, 0)
        quotes += len(pieces) - 1
    return count


def _refuse_unusual_delimiter(sample: list[str], expected: Collection[str]) -> None:
    """Refuses a table that would be read as one column, though some other character parts every line."""
    if len(sample) < 2 or any(mark in sample[0] for mark in _DELIMITERS):
        return
    # Under a title, the header is the first line with a usual delimiter, and every later one has it too.
    if len(sample) > 2 and any(all(mark in line for line in sample[-2:]) for mark in _DELIMITERS[:-1]):
        return
    has_commas = any("," in line for line in sample)
    names = set(map(name_key, expected))
    if any(name_key(line.replace('"', "")) in names for line in sample):
        return
    for mark, name in _UNUSUAL_DELIMITERS.items():
        counts = {len(list(filter(None, line.strip().split(mark)))) for line in sample}
        if min(counts) > 1 and (len(counts) == 1 or not has_commas):
            raise InvalidError(
                "unknown_delimiter",
                "The header has no comma, semicolon, tab or bar, so the file reads as one column. "
                f"Set {setting('delimiter', name)} to part it, or delimiter=tab if it is one column.",
            )


def _find_delimiter(sample: list[str]) -> str:
    text = "".join(sample)
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in text] or [","]
    if candidates == [","] and _is_one_column_of_numbers(sample):
        return "\t"
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda delimiter: _regularity(sample, delimiter))


def _is_one_column_of_numbers(sample: list[str]) -> bool:
    """Under a header with no comma, 13,5 is one cell."""
    return bool(sample) and "," not in sample[0] and all(map(parse_number, sample[1:]))


def _regularity(sample: list[str], delimiter: str) -> int:
    """Counts the rows that the delimiter splits, and again those that it splits alike."""
    try:
        widths = Counter(len(row) for row in csv.reader(sample, delimiter=delimiter) if len(row) > 1)
    except csv.Error:
        return 0
    return widths.total() + max(widths.values(), default=0)
