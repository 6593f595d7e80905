"""From delimited text to its rows: one at a time, or by column where the lines are regular."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from operator import eq, length_hint
from typing import TYPE_CHECKING

from app.core.values.numbers import parse_number
from app.errors import InvalidError, LoanleafError, TooLargeError
from app.importing.formats.sheet import Run
from app.importing.options import SPARE_COLUMNS, Limits
from app.importing.source import NumberedRow

if TYPE_CHECKING:
    from _csv import Reader

_LINE_END = re.compile(r"\r\n?|\n")
_HEAD_LINES = 50


class LineReader:
    """Cuts blocks of text into whole lines and parses them. It stops a record that goes on without end.

    `head` has the first lines, from which the caller learns what to pass to `rows`.
    """

    def __init__(self, blocks: Iterator[str], limits: Limits) -> None:
        self._limits = limits
        # Once parsing has begun: the line on which the next record starts, and how its cells are parted.
        self._record_start = 0
        self._delimiter, self._padded = "", False
        self._lines_in_runs = 0
        # The lines of the latest block, and those of them that are still to be read.
        self._block: list[str] = []
        self._unread = iter(self._block)
        self._lines = chain.from_iterable(self._cut(blocks))
        self.head = list(islice(self._lines, _HEAD_LINES))

    def rows(self, delimiter: str, padded: bool) -> Iterator[NumberedRow]:
        self._record_start, self._delimiter, self._padded = 1, delimiter, padded
        reader = self._parser(chain(self.head, self._lines))
        try:
            for row in reader:
                first, last = self._record_start, reader.line_num + self._lines_in_runs
                if last != first and _swallows_rows(row, delimiter):
                    raise _stray_quotes(first, last)
                self._record_start = last + 1
                yield first, row
        except csv.Error as error:
            raise _refusal(error, self._record_start, reader.line_num + self._lines_in_runs) from None

    def take_run(self, fields: int, max_rows: int) -> Run | None:
        """The next lines, if each is one row of `fields` cells. `rows` then goes on after them."""
        start = len(self._block) - length_hint(self._unread)
        lines = self._block[start : start + max_rows]
        if not lines or self._record_start <= len(self.head):
            return None
        text, lengths = self._delimiter.join(lines), list(map(len, lines))
        if '"' in text or self._padded or max(lengths) > csv.field_size_limit():
            columns = self._parsed(lines, fields)
        else:
            columns = _split(text, self._delimiter, len(lines), fields)
        if not columns:
            return None
        first = self._record_start
        next(islice(self._unread, len(lines) - 1, None))
        self._record_start += len(lines)
        self._lines_in_runs += len(lines)
        return Run(range(first, self._record_start), lengths, columns)

    def _parser(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=self._padded, strict=True)

    def _parsed(self, lines: list[str], fields: int) -> Sequence[Sequence[str]]:
        try:
            rows = list(self._parser(lines))
        except csv.Error:  # `rows` will say where
            return ()
        is_run = len(rows) == len(lines) and set(map(len, rows)) == {fields}
        return list(zip(*rows, strict=True)) if is_run else ()

    def _cut(self, blocks: Iterator[str]) -> Iterator[Iterator[str]]:
        unfinished = ""
        seen_start = length = fed = 0
        for block in filter(None, blocks):
            text = unfinished + block
            lines = io.StringIO(text, newline="").readlines()
            self._limits.check_record(max(map(len, lines)))
            unfinished = lines.pop()  # even a final \r may be half of \r\n
            is_outside_quotes = self._record_start == fed + 1 and '"' not in text
            fed += len(lines)
            self._block = self._emptied(lines) if is_outside_quotes else lines
            self._unread = iter(self._block)
            yield self._unread
            length = length + len(block) if seen_start == self._record_start > 0 else 0
            seen_start = self._record_start
            self._limits.check_record(length)
        yield iter([unfinished])

    def _emptied(self, lines: list[str]) -> list[str]:
        """A line of bare delimiters is blank, and need not be parsed unless it is wide enough to refuse."""
        mark = self._delimiter
        widest = mark * (self._limits.max_columns + SPARE_COLUMNS - 1)
        return [
            "\n" if line[0] == mark and widest.startswith(line.rstrip("\r\n")) else line for line in lines
        ]


def _split(text: str, delimiter: str, lines: int, fields: int) -> Sequence[Sequence[str]]:
    """The columns of unquoted lines that are joined by the delimiter; none if a line has another width."""
    cells = text.split(delimiter, lines * fields)
    ends = cells[fields - 1 :: fields]
    last_column = list(map(str.rstrip, ends, repeat("\r\n")))
    if len(cells) != lines * fields or any(map(eq, ends, last_column)):  # each must have had a line end
        return ()
    return [*(cells[at::fields] for at in range(fields - 1)), last_column]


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
