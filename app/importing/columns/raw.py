"""A file's records, turned into columns that are fetched one at a time."""

from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from app.core.values import as_text, name_key
from app.errors import InvalidError
from app.importing.blocks import RecordBlock
from app.importing.options import Limits
from app.importing.source import Cell, Source, nested_value, twin_columns
from app.importing.spool import Spool, Spooled

_PLAIN = {str, int, float, type(None)}


@dataclass
class RawColumn:
    name: str
    # By the row at which each starts. JSON records may leave a column out for a whole block.
    pieces: dict[int, Spooled] = field(default_factory=dict)


class RawTable:
    """The cells of a whole file, untyped. Making one reads the file, and refuses a broken record."""

    def __init__(self, source: Source, limits: Limits, spool: Spool, on_block: Callable[[], None]) -> None:
        self.place = source.place
        self.lines = array("q")
        self.columns: dict[str, RawColumn] = {}
        short: list[str] = []
        for block in source.blocks():
            short = short or list(block.short.values())
            if block.broken:
                raise InvalidError("bad_row", next(iter(block.broken.values())))
            start = len(self.lines)
            self.lines.extend(block.lines)
            spellings: dict[str, list[str]] = {}
            for name in block.names():
                spellings.setdefault(name_key(name), []).append(name)
            limits.check_table(len(self.lines), len(self.columns.keys() | spellings.keys()))
            for key, names in spellings.items():
                column = self.columns.setdefault(key, RawColumn(names[0].strip() or "unnamed"))
                cells = self._scalars(_merged(block, names), column.name, start)
                column.pieces[start] = spool.put_cells(cells)
            on_block()
        if short and not source.omits_trailing_blanks:
            raise InvalidError("bad_row", short[0])
        if not self.lines or not self.columns:
            raise InvalidError(
                "empty_file", "The file has no records. Send a header and at least one record."
            )

    def cells(self, column: RawColumn) -> list[Cell]:
        cells: list[Cell] = []
        for start, fetch in column.pieces.items():
            cells.extend(repeat(None, start - len(cells)))
            cells.extend(fetch())
        cells.extend(repeat(None, len(self.lines) - len(cells)))
        return cells

    def where(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"

    def _scalars(self, cells: Sequence[Any], name: str, start: int) -> Sequence[Cell]:
        """Refuses lists and objects, and spells out true and false, which in a set would pass for 1 and 0."""
        with suppress(TypeError):
            "".join(cells)  # the quickest proof that all are texts
            return cells
        if set(map(type, cells)) <= _PLAIN:
            return cells
        for row, cell in enumerate(cells, start):
            if isinstance(cell, list | dict):
                raise nested_value(self.where(row), name)
        return [as_text(cell) if isinstance(cell, bool) else cell for cell in cells]


def _merged(block: RecordBlock, names: list[str]) -> Sequence[Any]:
    """One column from JSON keys that differ only in case or spaces."""
    cells = list(block.cells(names[0]))
    for name in names[1:]:
        for position, cell in enumerate(block.cells(name)):
            if cell is not None:
                if cells[position] is not None:
                    raise twin_columns(names[0], name)
                cells[position] = cell
    return cells
