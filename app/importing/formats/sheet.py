"""Rows of cells as a text file or a workbook holds them, before the table in them is found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from app.core.values import name_key
from app.core.values.dates import parse_date
from app.core.values.formats import EXPORTED_MISSING, USUAL_MISSING
from app.core.values.numbers import parse_number
from app.importing.source import NumberedRow

Kind = Literal["blank", "missing", "number", "date", "word"]


class Run(NamedTuple):
    """Consecutive lines that are each one row of the same width: their numbers, lengths and cells."""

    lines: Sequence[int]
    lengths: Sequence[int]
    columns: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    """Numbered rows of cells, and what their format implies. A blank cell is the empty text."""

    rows: Iterator[NumberedRow]
    decimal: str | None
    # As in a workbook or in Parquet, where cells are not cut from a line and so cannot slip a column.
    has_typed_cells: bool = False
    # Where the format itself says which row has the names.
    header_row: int | None = None
    counts_days_from_1904: bool = False
    # Lines start with a quoted field, as they do where R writes row names.
    starts_quoted: bool = False
    # Given a width and a limit, takes up to that many of the next `rows` at once, if they make a run.
    take_run: Callable[[int, int], Run | None] = lambda fields, max_rows: None

    @property
    def place(self) -> str:
        return "row" if self.has_typed_cells else "line"


def kind_of(cell: object) -> Kind:
    if not isinstance(cell, str):
        return "word" if isinstance(cell, bool) else "number"
    key = name_key(cell)
    if not key:
        return "blank"
    if key in USUAL_MISSING or key in EXPORTED_MISSING:
        return "missing"
    return "number" if parse_number(key) else "date" if parse_date(key) else "word"


def is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def filled(row: Sequence[Any]) -> list[int]:
    """The positions of a row's cells that are not blank."""
    return [position for position, cell in enumerate(row) if is_filled(cell)]


def cells_at(rows: Sequence[Sequence[Any]], position: int) -> list[Any]:
    return [row[position] for row in rows if position < len(row) and is_filled(row[position])]
