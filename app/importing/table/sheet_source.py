"""The records of a sheet, without its titles, totals and notes."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from app.importing.blocks import CHARACTERS_PER_BLOCK, TableBlock
from app.importing.formats.sheet import Sheet, filled, is_filled
from app.importing.notes import Notes
from app.importing.options import SPARE_COLUMNS, Limits, ReadOptions
from app.importing.table.layout import find_layout
from app.importing.table.non_records import ENDS, STARTS, NonRecordFinder

_CELLS_PER_BLOCK = 100_000


class _Gathered(NamedTuple):
    """The records of a block that is not yet full, by row."""

    lines: list[int]
    lengths: list[int]
    records: list[list[Any]]
    broken: dict[int, str]
    short: dict[int, str]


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
        self._records = self._set_aside = self._short_records = 0
        self._writes_trailing_blanks = False

    @property
    def omits_trailing_blanks(self) -> bool:
        return self._short_records > 1 and not self._writes_trailing_blanks

    def blocks(self) -> Iterator[TableBlock]:
        width, fields = self.width, self._layout.fields
        lead, second, labels = self._non_records.lead, self._non_records.second, self._non_records.labels
        size = max(_CELLS_PER_BLOCK // fields, 1)
        block, room = _Gathered([], [], [], {}, {}), CHARACTERS_PER_BLOCK
        lines, lengths, records, _, _ = block
        as_text = _joined_texts if self._sheet.has_typed_cells else "".join
        for line, row in chain(self._layout.first_rows, self._sheet.rows):
            # This test runs on every row, so it only picks out those that deserve a closer look.
            if (
                len(row) != fields
                or row[second] == ""
                or (label := str(row[lead]).strip().lower()) in labels
                or label[:3] in STARTS
                or label.endswith(ENDS)
                or (fields > width and any(row[width:]))
            ):
                if self._sets_aside(line, row, block):
                    continue
                row = self._fitted(line, row, block)
            elif row[width - 1] == "":
                self._writes_trailing_blanks = True
            lines.append(line)
            records.append(row)
            lengths.append(length := len(as_text(row)))
            if (room := room - length) <= 0 or len(records) == size:
                yield self._finished(block)
                block, room = _Gathered([], [], [], {}, {}), CHARACTERS_PER_BLOCK
                lines, lengths, records, _, _ = block
        if records:
            yield self._finished(block)

    def _finished(self, block: _Gathered) -> TableBlock:
        self._records += len(block.records)
        self._limits.check_table(self._records, self.width)
        self._non_records.passed(block.records)
        columns = zip(self._layout.names, zip(*block.records, strict=False), strict=False)  # up to the width
        return TableBlock(block.lines, block.lengths, block.broken, block.short, dict(columns))

    def _sets_aside(self, line: int, row: list[Any], block: _Gathered) -> bool:
        self._limits.check_columns(len(row) - SPARE_COLUMNS)
        if row.count("") < len(row) and any(map(is_filled, row)):
            reason = self._non_records.reason(row, block.records)
            if reason is None:
                return False
            self._notes.skip(line, reason)
        self._set_aside += 1
        self._limits.check_non_records(self._set_aside, self._records)
        return True

    def _fitted(self, line: int, row: list[Any], block: _Gathered) -> list[Any]:
        """The row at the table's width. If that may put a value under the wrong name, `block` says so."""
        width, position = self.width, len(block.records)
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
