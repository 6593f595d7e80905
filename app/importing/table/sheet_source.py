"""The records of a sheet, without its titles, totals and notes."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, count, islice
from operator import not_
from typing import Any

from app.importing.blocks import CHARACTERS_PER_BLOCK, TableBlock
from app.importing.formats.sheet import Run, Sheet, filled, is_filled
from app.importing.notes import Notes
from app.importing.options import SPARE_COLUMNS, Limits, ReadOptions
from app.importing.source import NumberedRow
from app.importing.table.gathering import Gathering
from app.importing.table.layout import find_layout
from app.importing.table.non_records import NonRecordFinder

_CELLS_PER_BLOCK = 100_000
# An irregular line sends this many rows the slower way, one at a time.
_ROWS_PER_RUN = 250


class SheetSource:
    """The `Source` for delimited text, workbooks and Parquet."""

    def __init__(
        self, sheet: Sheet, options: ReadOptions, expected: Collection[str], limits: Limits, notes: Notes
    ) -> None:
        layout = find_layout(sheet, options, expected, limits, notes)
        self.place, self.decimal = sheet.place, sheet.decimal
        self.header_line, self.unnamed = layout.line, layout.unnamed
        self.counts_days_from_1904 = sheet.counts_days_from_1904
        self.width = len(layout.names)
        self._sheet, self._layout, self._limits, self._notes = sheet, layout, limits, notes
        self._non_records = NonRecordFinder(layout)
        self.is_text = not sheet.has_typed_cells
        self._as_text = "".join if self.is_text else _joined_texts
        self._records = self._set_aside = self._short_records = 0
        self._writes_trailing_blanks = False

    @property
    def omits_trailing_blanks(self) -> bool:
        return self._short_records > 1 and not self._writes_trailing_blanks

    def blocks(self) -> Iterator[TableBlock]:
        layout, first_rows = self._layout, deque(self._layout.first_rows)
        size = max(_CELLS_PER_BLOCK // layout.fields, 1)
        block, has_more = Gathering(layout.names), True
        while has_more:
            wanted = min(size - len(block.lines), _ROWS_PER_RUN)
            if first_rows:
                self._add_rows((first_rows.popleft() for _ in range(min(wanted, len(first_rows)))), block)
            elif run := self._sheet.take_run(layout.fields, wanted):
                self._add_run(run, block)
            else:
                has_more = self._add_rows(islice(self._sheet.rows, wanted), block)
            is_full = len(block.lines) == size or block.characters >= CHARACTERS_PER_BLOCK
            if block.lines and (is_full or not has_more):
                self._records += len(block.lines)
                self._limits.check_table(self._records, self.width)
                self._non_records.passed(block)
                yield block.finished()
                block = Gathering(layout.names, joins_runs=self.is_text)  # a small file stays as cells

    def _add_rows(self, rows: Iterable[NumberedRow], block: Gathering) -> bool:
        """Stops at the row that fills the block with characters. Says whether there was any row."""
        width, fields, finder = self.width, self._layout.fields, self._non_records
        line = None
        for line, row in rows:
            if (
                len(row) != fields
                or row[finder.second] == ""
                or finder.is_doubtful(str(row[finder.lead]))
                or (fields > width and any(row[width:]))
            ):
                self._add_doubtful(line, row, block)
            else:
                self._writes_trailing_blanks |= row[width - 1] == ""
                block.add(line, row, len(self._as_text(row)))
            if block.characters >= CHARACTERS_PER_BLOCK:
                break
        return line is not None

    def _add_run(self, run: Run, block: Gathering) -> None:
        """The same as `_add_rows`, by column."""
        columns, finder = run.columns, self._non_records
        doubtful = set(compress(count(), map(finder.is_doubtful, columns[finder.lead])))
        if not all(columns[finder.second]):
            doubtful.update(compress(count(), map(not_, columns[finder.second])))
        for spare in columns[self.width :]:
            doubtful.update(compress(count(), spare))
        start = 0
        for at in [*sorted(doubtful), len(run.lines)]:
            if start < at:
                block.add_run(run, slice(start, at))
                self._writes_trailing_blanks |= not all(columns[self.width - 1][start:at])
            if at in doubtful:
                self._add_doubtful(run.lines[at], [cells[at] for cells in columns], block)
            start = at + 1

    def _add_doubtful(self, line: int, row: list[Any], block: Gathering) -> None:
        if not self._sets_aside(line, row, block):
            row = self._fitted(line, row, block)
            block.add(line, row, len(self._as_text(row)))

    def _sets_aside(self, line: int, row: list[Any], block: Gathering) -> bool:
        self._limits.check_columns(len(row) - SPARE_COLUMNS)
        if row.count("") < len(row) and any(map(is_filled, row)):
            reason = self._non_records.reason(row, block)
            if reason is None:
                return False
            self._notes.skip(line, reason)
        self._set_aside += 1
        self._limits.check_non_records(self._set_aside, self._records)
        return True

    def _fitted(self, line: int, row: list[Any], block: Gathering) -> list[Any]:
        """The row at the table's width. If that may put a value under the wrong name, `block` says so."""
        width, position = self.width, len(block.lines)
        beside = filled(row[width:])
        if self._sheet.has_typed_cells:
            if beside:
                self._notes.skip(line, "cells to the right of the table; the record itself is kept")
        elif beside or len(row) > max(self._layout.fields, len(self._layout.header)):
            block.broken[position] = (
                f"Line {line} has {len(row)} fields, but the header names {width}. "
                "Put quotes around a cell that holds the delimiter, or set delimiter or header_row."
            )
        elif len(row) < width:
            self._short_records += 1
            block.short[position] = (
                f"Line {line} has {len(row)} of the header's {width} fields. "
                "Give it a field for every column, blank if need be, or remove it."
            )
        elif row[width - 1] == "":
            self._writes_trailing_blanks = True
        return row[:width] + [""] * (width - len(row))


def _joined_texts(row: Iterable[Any]) -> str:
    return "".join(cell for cell in row if isinstance(cell, str))
