"""Where the table starts in a sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from app.core.values import as_text, name_key
from app.errors import InvalidError
from app.importing.formats.sheet import Sheet, cells_at, filled, is_filled
from app.importing.notes import Notes
from app.importing.options import SPARE_COLUMNS, Limits, ReadOptions
from app.importing.source import NumberedRow, twin_columns
from app.importing.table.header import (
    CellRows,
    is_record,
    is_units,
    likely_header,
    may_be_names,
    named_header,
)

_SAMPLE_ROWS = 50
_MAX_HEADER_ROW = 1_000
_NO_NAME = re.compile(r"(Unnamed: \d+)?")


@dataclass(frozen=True)
class TableLayout:
    """The header and its line, the rows above it, and the first rows under it."""

    line: int
    header: Sequence[Any]
    names: list[str]
    unnamed: set[str]
    # Above `len(names)` where lines end in spare delimiters.
    fields: int
    titles: CellRows
    first_rows: list[NumberedRow]


def find_layout(
    sheet: Sheet, options: ReadOptions, expected: Collection[str], limits: Limits, notes: Notes
) -> TableLayout:
    header_row = sheet.header_row or options.header_row
    head = _first_rows(sheet, header_row or 1, limits)
    if options.column_names:
        head, header_row = _with_names(head, header_row, options.column_names), header_row or 0
    rows = [row for _, row in head]
    limits.check_columns(max(len(row) - row.count("") for row in rows))
    at = _found_header(head, expected, sheet.place) if header_row is None else _given_header(head, header_row)
    line, header = head[at]
    for title_line, title in head[:at]:
        is_title = 2 * len(filled(title)) <= max(len(header), 2)
        notes.skip(title_line, f"{'title' if is_title else 'second header line'} above the header")
    start = at + 1
    if start < len(rows) and is_units(rows[start], rows[start + 1 :]):
        notes.skip(head[start][0], "units under the header")
        start += 1
    sample = rows[start:]
    if sheet.starts_quoted and _has_row_names(header, sample):
        header = ["", *header]
    width = _width(header, sample, sheet.has_typed_cells)
    limits.check_columns(width)
    names, unnamed = _names((header + [""] * width)[:width])
    fields = width if sheet.has_typed_cells else _usual_fields(header, sample, width)
    return TableLayout(line, header, names, unnamed, fields, rows[:at], head[start:])


def _first_rows(sheet: Sheet, header_row: int, limits: Limits) -> list[NumberedRow]:
    head: list[NumberedRow] = []
    wanted = _SAMPLE_ROWS
    for count, (line, row) in enumerate(sheet.rows):
        limits.check_columns(len(row) - SPARE_COLUMNS)
        limits.check_non_records(count - len(head), len(head))
        if any(map(is_filled, row)):
            head.append((line, row))
            wanted -= line >= header_row
        if not wanted or _MAX_HEADER_ROW < line < header_row:
            break
    if not head:
        raise InvalidError("empty_file", "The file is empty. Send a header and at least one record.")
    return head


def _with_names(head: list[NumberedRow], header_row: int | None, names: Sequence[str]) -> list[NumberedRow]:
    """The first rows with the user's names in the place of `header_row`, or else as a line 0."""
    most_cells = max(len(row) for _, row in head)
    if not min(filled(row)[-1] for _, row in head) < len(names) <= most_cells:
        raise InvalidError(
            "bad_option",
            f"column_names gives {len(names)} names, but the file has {most_cells} columns. "
            "Name each, with commas between.",
        )
    if header_row is None:
        return [(0, list(names)), *head]
    return [(line, list(names) if line == header_row else row) for line, row in head]


def _given_header(head: list[NumberedRow], header_row: int) -> int:
    lines = [line for line, _ in head]
    if header_row not in lines:
        raise InvalidError(
            "bad_option",
            f"There is no header at header_row={header_row}. It counts from 1, blank lines included, "
            f"up to {_MAX_HEADER_ROW:,}.",
        )
    return lines.index(header_row)


def _found_header(head: list[NumberedRow], expected: Collection[str], place: str) -> int:
    rows = [row for _, row in head]
    named = named_header(rows, expected)
    at = likely_header(rows) if named is None else named
    records = rows[at + 1 :]
    for line, row in head[: at + (named is None)] if records else ():
        if is_record(row, records):
            raise InvalidError(
                "no_header",
                f"{place.title()} {line} looks like a record, and there is no header above it. Give the "
                f"names with column_names, or say which {place} holds them with header_row.",
            )
    if named is None and records and may_be_names(records[0], records[1:]):
        one, other = head[at][0], head[at + 1][0]
        raise InvalidError(
            "ambiguous_header",
            f"{place.title()} {other} may be a record, or the header under a title. "
            f"Set header_row={one} if it is a record, or header_row={other} if it is the header.",
        )
    return at


def _has_row_names(header: list[Any], sample: CellRows) -> bool:
    """R leaves the column of row names out of the header."""
    return (
        all(len(row) == len(header) + 1 for row in sample)
        and bool(cells_at(sample, len(header)))
        and len({row[0] for row in sample}) == len(sample)
    )


def _width(header: list[Any], sample: CellRows, has_typed_cells: bool) -> int:
    """Up to the last name, and on through unnamed columns that most records fill."""
    width = filled(header)[-1] + 1
    while (has_typed_cells or width < len(header)) and 2 * len(cells_at(sample, width)) > len(sample):
        width += 1
    return width


def _usual_fields(header: list[Any], sample: CellRows, width: int) -> int:
    lengths = Counter(len(row) for row in sample if len(row) >= width and not filled(row[width:]))
    usual, rows = lengths.most_common(1)[0] if lengths else (width, 0)
    return usual if usual <= len(header) or 2 * rows > len(sample) else width


def _names(header: list[Any]) -> tuple[list[str], set[str]]:
    names: dict[str, str] = {}
    unnamed = set()
    for position, cell in enumerate(header, 1):
        name = " ".join(as_text(cell).split())
        if _NO_NAME.fullmatch(name):
            name = f"column {position}"
            unnamed.add(name)
        if name_key(name) in names:
            raise twin_columns(names[name_key(name)], name)
        names[name_key(name)] = name
    return list(names.values()), unnamed
