"""A column's different cells, on which its type and format are judged."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

from app.core.table import ColumnType
from app.core.values import category_key
from app.core.values.columns import SEPARATOR
from app.importing.columns.clues import FormatClues, date_clues, number_clues
from app.importing.source import Cell

# A dictionary of this size stays in the processor's cache; one of a million cells is several times slower.
CELLS_PER_SLICE = 20_000


class DistinctCells:
    """The cells but for blanks and declared missing words. In a long column, `cells` may repeat some."""

    def __init__(self, column: list[Cell], missing: Collection[str]) -> None:
        self._column = column
        self.rows = len(column)
        self.cells: list[Cell] = []
        seen: dict[Cell, None] = {}
        for start in range(0, len(column), CELLS_PER_SLICE):
            seen.update(dict.fromkeys(column[start : start + CELLS_PER_SLICE]))
            if len(seen) >= CELLS_PER_SLICE or start + CELLS_PER_SLICE >= len(column):
                seen.pop(None, None)
                seen.pop("", None)
                self.cells.extend(seen)
                seen.clear()
        self._left_out: set[Cell] = {None, ""}
        if declared := set(map(category_key, missing)):
            self._left_out.update(cell for cell in self.cells if category_key(cell) in declared)
            self.cells = [cell for cell in self.cells if cell not in self._left_out]
        self.texts = [cell for cell in self.cells if type(cell) is str]
        # The cells that JSON or a workbook holds as numbers.
        self.numbers: list[float] = []
        if len(self.texts) < len(self.cells):
            self.numbers = [cell for cell in self.cells if isinstance(cell, int | float)]

    @cached_property
    def counts(self) -> Counter[Cell]:
        counts = Counter(self._column)
        for cell in self._left_out:
            del counts[cell]
        return counts

    @cached_property
    def joined(self) -> str:
        return SEPARATOR.join(["", *self.texts, ""])

    def clues(self, column_type: ColumnType) -> FormatClues:
        if column_type == "date":
            return date_clues([*self.texts, *map(category_key, self.numbers)])
        return number_clues(self.texts) if column_type == "number" else FormatClues()
