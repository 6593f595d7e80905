"""Reads a whole column in its settled format, or refuses it by line."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from app.core.table import Value
from app.core.values import BadValueError, ColumnFormat, as_text
from app.core.values.dates import parse_date
from app.core.values.numbers import parse_number
from app.errors import InvalidError
from app.importing.columns.bulk import read_column
from app.importing.columns.clues import FormatClues
from app.importing.columns.conventions import CONVENTION, convention
from app.importing.columns.distinct import CELLS_PER_SLICE
from app.importing.notes import quoted, setting
from app.importing.options import ReadOptions
from app.importing.source import Cell

_SETTLED_BY = {"number": "decimal=point or decimal=comma", "date": "day_first=true or day_first=false"}


@dataclass(frozen=True)
class ColumnCells:
    """A column's raw cells. `where` turns a position into the line or row that a message names."""

    name: str
    cells: list[Cell]
    where: Callable[[int], str]

    def cite(self, cell: Cell) -> str:
        return f"{quoted(cell)} in {self.where(self.cells.index(cell))}"

    def first(self, test: Callable[[str], object]) -> str:
        return self.cite(
            next(cell for cell in dict.fromkeys(self.cells) if isinstance(cell, str) and test(cell))
        )

    def refusal(self, code: str, cause: str) -> InvalidError:
        return InvalidError(code, f"In the column {quoted(self.name)}, {cause}")


def read_values(
    column: ColumnCells, format: ColumnFormat, clues: FormatClues, options: ReadOptions, is_type_given: bool
) -> tuple[ColumnFormat, list[Value]]:
    """The column's values, and its format with the unit that they show."""
    _check_convention(column, format, clues, options)
    if format.unit is None and clues.units - {None}:
        format = replace(format, unit=_first_unit(column))  # a cell in another unit is then refused
    values: list[Value] = []
    cache: dict[Cell, Value] = {}
    for start in range(0, len(column.cells), CELLS_PER_SLICE):
        cells = column.cells[start : start + CELLS_PER_SLICE]
        read, errors = read_column(cells, format, cache)
        for position, error in errors.items():
            raise _bad_value(column, cells[position], error)
        if format.unit == "%" and not is_type_given:
            _check_percentages(column, dict(zip(cells, read, strict=True)))
        if len(cache) > CELLS_PER_SLICE:
            cache.clear()
        values += read
    return format, values


def _check_convention(
    column: ColumnCells, format: ColumnFormat, clues: FormatClues, options: ReadOptions
) -> None:
    """Refuses a column that could be read in two ways, or is written in two."""
    if format.type not in CONVENTION:
        return
    reading, way_out = convention(format, format.type), _SETTLED_BY[format.type]
    is_given = convention(options, format.type) is not None

    def readings(text: str) -> dict[object, str]:
        if format.type == "date":
            return dict(parse_date(text).items())
        number = parse_number(text)
        return dict(number.readings.items()) if number else {}

    def only_read_as(shown: object) -> str:
        return column.first(lambda text: list(readings(text)) == [shown])

    if len(clues.shown) > 1 and not is_given:
        one, other = map(only_read_as, sorted(clues.shown))
        raise column.refusal(
            "mixed_formats",
            f"{one} and {other} are written in different ways. Correct one, or set {way_out}.",
        )
    if clues.is_ambiguous and reading is None:
        cell = column.first(lambda text: len(set(readings(text).values())) > 1)
        raise column.refusal(
            f"ambiguous_{format.type}",
            f"{cell} can be read in two ways, and no other cell settles it. Set {way_out}.",
        )
    if clues.is_ambiguous and clues.shown - {reading}:
        cell = only_read_as((clues.shown - {reading}).pop())
        raise column.refusal(
            "mixed_formats",
            f"{cell} does not fit the option {CONVENTION[format.type]}. Correct one or the other.",
        )


def _first_unit(column: ColumnCells) -> str | None:
    numbers = (parse_number(cell) for cell in dict.fromkeys(column.cells) if isinstance(cell, str))
    return next((number.unit for number in numbers if number and number.unit), None)


def _bad_value(column: ColumnCells, cell: Cell, error: BadValueError) -> InvalidError:
    return column.refusal(
        "bad_value",
        f"{column.cite(cell)} {error}. Correct it, or read it as a blank with {setting('missing', cell)}. "
        f"A new dataset can keep the column as written, with {setting('type', column.name + ':category')}.",
    )


def _check_percentages(column: ColumnCells, values: dict[Cell, Value]) -> None:
    """Among percentages, a bare 0.09 may be 9% or 0.09%."""
    for cell, value in values.items():
        if isinstance(value, float) and 0 < abs(value) < 1 and "%" not in str(cell):
            raise column.refusal(
                "mixed_formats",
                f"{column.cite(cell)} has no % sign as others do, so it may be a fraction. "
                f"Add the sign, or take it as a percentage with {setting('type', column.name + ':number')}.",
            )


def read_ids(column: ColumnCells) -> list[Value]:
    ids: list[Value] = list(map(as_text, column.cells))
    distinct = set(ids)
    if "" in distinct:
        raise column.refusal(
            "missing_id", f"{column.where(ids.index(''))} has no id. Give it one, or leave id_column out."
        )
    first_rows: dict[Value, int] = {}
    for row, record_id in enumerate(ids if len(distinct) < len(ids) else ()):
        if (first_row := first_rows.setdefault(record_id, row)) != row:
            raise column.refusal(
                "duplicate_id",
                f"{column.where(row)} repeats the id {quoted(record_id)} of {column.where(first_row)}. "
                "Make the ids unique, or leave id_column out.",
            )
    return ids
