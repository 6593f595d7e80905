"""Finds the header among the first rows of a sheet."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from app.core.values import name_key
from app.core.values.numbers import parse_number
from app.importing.formats.sheet import cells_at, filled, kind_of

CellRows = Sequence[Sequence[Any]]

_VALUES = ("number", "date")
_MAX_TITLES = 20
_UNIT = re.compile(r"[(\[].*[)\]]|in \S+|days|months|years|percent|[dmy]+[-/.][dmy]+[-/.][dmy]+")


def named_header(rows: CellRows, expected: Collection[str]) -> int | None:
    """The row with most of the expected names, if any has one."""
    names = set(map(name_key, expected))
    best, most = None, 0
    for index, row in enumerate(rows if names else ()):
        found = len(names.intersection(map(name_key, map(str, row))))
        if found > most:
            best, most = index, found
        if 2 * most > len(names):
            break
    return best


def likely_header(rows: CellRows) -> int:
    """The first row about as wide as the table, unless one soon after has the better claim."""
    counts = [len(filled(row)) for row in rows]
    width = sorted(counts)[-2:][0]  # the very widest may be a broken record
    unnamed_index = rows[0][0] == "" and len(rows[0]) == width == 2
    header = 0 if unnamed_index else next(index for index, count in enumerate(counts) if 2 * count > width)
    for later in range(header + 1, min(header + _MAX_TITLES, len(rows))):
        between = counts[header + 1 : later]
        if between and max(between) >= counts[later]:
            continue
        if counts[later] >= counts[header] and _displaces(rows[later], rows[header], rows[later + 1 :]):
            header = later
    return header


def is_record(row: Sequence[Any], records: CellRows) -> bool:
    """Whether a row has numbers and dates just where the records have them."""
    positions = _value_positions(records)
    kinds = [kind_of(row[position]) for position in positions if position < len(row)]
    own = [position for position, cell in enumerate(row) if kind_of(cell) in _VALUES]
    return (
        bool(own)
        and len(kinds) == len(positions)
        and "word" not in kinds
        and set(own) <= set(positions)
        and len(filled(row)) >= min(len(filled(record)) for record in records[:3])
    )


def may_be_names(row: Sequence[Any], records: CellRows) -> bool:
    """Whether a row of words shares nothing with the records, though several of their columns repeat."""
    if len(records) < 4 or not _could_be_names(row):
        return False
    columns = {position: cells_at(records, position) for position in filled(row)}
    repeating = sum(0 < 2 * len(set(cells)) <= len(cells) for cells in columns.values())
    return repeating > 2 and not _recurs(row, records)


def is_units(row: Sequence[Any], records: CellRows) -> bool:
    """Whether a row holds nothing but units, such as `(EUR)` or `%`, above numbers and dates."""
    positions = filled(row)
    if not all(_is_unit(row[at]) or (row[at] == "-" and len(positions) > 1) for at in positions):
        return False
    return set(positions) <= set(_value_positions(records))


def _is_unit(cell: object) -> bool:
    key = name_key(str(cell))
    amount = parse_number(f"1 {key}")
    return kind_of(cell) == "word" and bool(_UNIT.fullmatch(key) or (amount and amount.unit))


def _displaces(row: Sequence[Any], above: Sequence[Any], below: CellRows) -> bool:
    """Whether `row` is the header, and `above` only a title or a second header line."""
    if not _could_be_names(row) or is_units(row, below):
        return False
    records = [other for other in below if other != row]
    positions = filled(row)
    if _recurs(row, records):
        return False
    headed = len(set(positions).intersection(_value_positions(records)))
    wider_by = len(positions) - len(filled(above))
    if not _could_be_names(above):
        return headed > 0 or wider_by > 0
    if wider_by == 0:
        return headed > 1  # one word among numbers may be a record's stray value
    fits = not records or bool(cells_at(records, positions[-1]))
    return headed > 0 or (fits and (wider_by > 1 or len(filled(above)) == 1))


def _recurs(row: Sequence[Any], records: CellRows) -> bool:
    return any(
        name_key(str(row[position])) in map(name_key, map(str, cells_at(records, position)))
        for position in filled(row)
    )


def _could_be_names(row: Sequence[Any]) -> bool:
    cells = [row[position] for position in filled(row)]
    return len(set(cells)) == len(cells) and all(kind_of(cell) == "word" for cell in cells)


def _value_positions(records: CellRows) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    records = records[:20]
    positions = []
    for position in range(max(map(len, records), default=0)):
        kinds = [kind for kind in map(kind_of, cells_at(records, position)) if kind != "missing"]
        if kinds and 4 * kinds.count("word") <= len(kinds):
            positions.append(position)
    return positions
