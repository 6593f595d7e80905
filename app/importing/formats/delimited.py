"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice

from app.core.values import fold
from app.core.values.numbers import parse_number
from app.errors import InvalidError, LoanleafError, TooLargeError
from app.importing.formats.sheet import Sheet
from app.importing.notes import setting
from app.importing.options import SPARE_COLUMNS, Limits
from app.importing.source import NumberedRow

# The rarer a character is inside values, the earlier it stands, and the earlier one wins a tie.
_DELIMITERS = "\t;|,"
_UNUSUAL_DELIMITERS = {"~": "~", "^": "^", " ": "space"}
_LINE_END = re.compile(r"\r\n?|\n")
_SAMPLE_LINES = 50


def delimited_sheet(
    blocks: Iterator[str], delimiter: str | None, expected: Collection[str], limits: Limits
) -> Sheet:
    """The rows of a text. `expected` holds names that the header should have."""
    feed = _LineFeed(blocks, limits)
    lines = chain.from_iterable(feed)
    head = list(islice(lines, _SAMPLE_LINES))
    sample = [line[:10_000] for line in head if line.strip()]
    if delimiter is None:
        _refuse_unusual_delimiter(sample, expected)
        delimiter = _find_delimiter(sample)
    padded = re.search(re.escape(delimiter) + ' +"', "".join(sample)) is not None
    if delimiter == " " and len({len(line.split()) for line in sample}) == 1:
        padded = True  # columns that are lined up with runs of spaces
    return Sheet(
        rows=_rows(chain(head, lines), delimiter, padded, feed),
        decimal="." if delimiter == "," else None,
        starts_quoted=all(line.startswith('"') for line in sample[:3]),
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


class _LineFeed:
    """Cuts blocks of text into whole lines, and stops a record that goes on without end."""

    def __init__(self, blocks: Iterator[str], limits: Limits) -> None:
        self._blocks = blocks
        self._limits = limits
        # Once parsing has begun: the line on which the reader's record starts, and what parts its cells.
        self.record_start = 0
        self.delimiter = ""

    def __iter__(self) -> Iterator[list[str]]:
        unfinished = ""
        seen_start = length = fed = 0
        for block in filter(None, self._blocks):
            text = unfinished + block
            lines = io.StringIO(text, newline="").readlines()
            self._limits.check_record(max(map(len, lines)))
            unfinished = lines.pop()  # even a final \r may be half of \r\n
            is_outside_quotes = self.record_start == fed + 1 and '"' not in text
            fed += len(lines)
            yield self._emptied(lines) if is_outside_quotes else lines
            length = length + len(block) if seen_start == self.record_start > 0 else 0
            seen_start = self.record_start
            self._limits.check_record(length)
        yield [unfinished]

    def _emptied(self, lines: list[str]) -> list[str]:
        """A line of bare delimiters is blank, and need not be parsed unless it is wide enough to refuse."""
        mark = self.delimiter
        widest = mark * (self._limits.max_columns + SPARE_COLUMNS - 1)
        return [
            "\n" if line[0] == mark and widest.startswith(line.rstrip("\r\n")) else line for line in lines
        ]


def _rows(lines: Iterator[str], delimiter: str, padded: bool, feed: _LineFeed) -> Iterator[NumberedRow]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    feed.record_start, feed.delimiter = 1, delimiter
    try:
        for row in reader:
            if reader.line_num != feed.record_start and _swallows_rows(row, delimiter):
                raise _stray_quotes(feed.record_start, reader.line_num)
            yield feed.record_start, row
            feed.record_start = reader.line_num + 1
    except csv.Error as error:
        raise _refusal(error, feed.record_start, reader.line_num) from None


def _swallows_rows(row: list[str], delimiter: str) -> bool:
    """Whether each line of a row that spans several would be a whole row, were the quotes plain text."""
    lines = [line for line in _LINE_END.split(delimiter.join(_own_fields(row, delimiter))) if line.strip()]
    widths = {line.count(delimiter) + 1 for line in lines}
    if len(lines) < 2 or len(widths) > 1 or widths == {1}:
        return False
    # In a narrow table, an address of two lines may have just that many commas.
    inside = (line for cell in row if _LINE_END.search(cell) for line in _LINE_END.split(cell))
    has_figures = any(parse_number(piece) for line in inside for piece in line.split(delimiter))
    return delimiter != "," or widths.pop() > 3 or has_figures


def _own_fields(row: list[str], delimiter: str) -> list[str]:
    """The row without the delimiters inside its cells of one line, whose quotes are not in doubt."""
    return [cell if _LINE_END.search(cell) else cell.replace(delimiter, "") or "-" for cell in row]


def _stray_quotes(first_line: int, last_line: int) -> InvalidError:
    return InvalidError(
        "bad_quotes",
        f"A quote on line {first_line} is closed only on line {last_line}, which makes one cell of several "
        'records. Put quotes around each cell that holds a quote, and write that quote twice ("").',
    )


def _refusal(error: csv.Error, first_line: int, last_line: int) -> LoanleafError:
    if "field limit" in str(error) and first_line == last_line:
        return TooLargeError(
            "cell_too_long",
            f"A cell on line {first_line} has more than {csv.field_size_limit():,} characters, "
            "which is the limit. Shorten it.",
        )
    return InvalidError(
        "bad_quotes",
        f"A quote on line {first_line} is not closed where its cell ends. "
        'Close it, and write a quote inside a quoted cell twice ("").',
    )


def _refuse_unusual_delimiter(sample: list[str], expected: Collection[str]) -> None:
    """Refuses a table that would be read as one column, though some other character parts every line."""
    if len(sample) < 2 or any(mark in sample[0] for mark in _DELIMITERS):
        return
    # Under a title, the header is the first line with a usual delimiter, and every later one has it too.
    if len(sample) > 2 and any(all(mark in line for line in sample[-2:]) for mark in _DELIMITERS[:-1]):
        return
    has_commas = any("," in line for line in sample)
    names = set(map(fold, expected))
    if any(fold(line.replace('"', "")) in names for line in sample):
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
