"""A dataset's column figures, counted again from its stored records after they have changed."""

from array import array
from collections.abc import Mapping, Sequence

from app.core.table import Value
from app.core.values import ColumnFormat, category_key
from app.schemas.datasets import DatasetColumn


class Survey:
    def __init__(self, formats: Mapping[str, ColumnFormat]) -> None:
        self._columns = {name: _Column(format) for name, format in formats.items()}

    def add(self, rows: Sequence[Sequence[Value]]) -> None:
        for column, cells in zip(self._columns.values(), zip(*rows, strict=True), strict=False):
            column.add(cells)

    def has(self, name: str, value: float | str) -> bool:
        column = self._columns[name]
        if isinstance(value, float):
            return value in column.numbers
        return (
            category_key(value) in map(category_key, column.texts)
            if column.is_category
            else value in column.texts
        )

    def columns(self) -> list[DatasetColumn]:
        return [column.figures(name) for name, column in self._columns.items()]


class _Column:
    def __init__(self, format: ColumnFormat) -> None:
        self.format = format
        self.is_category = format.type == "category"
        self.missing = 0
        # An array holds a million numbers in an eighth of a set's memory.
        self.numbers = array("d")
        self.texts: set[Value] = set()

    def add(self, cells: Sequence[Value]) -> None:
        seen = set(cells)
        if None in seen:
            seen.remove(None)
            self.missing += cells.count(None)
        if self.format.type == "number":
            self.numbers.extend(seen)  # type: ignore[arg-type]
        else:
            self.texts |= seen

    def figures(self, name: str) -> DatasetColumn:
        numbers = set(self.numbers)
        texts = set(map(category_key, self.texts)) if self.is_category else self.texts
        return DatasetColumn(
            name=name,
            type=self.format.type,
            unit=self.format.unit,
            format=self.format,
            missing=self.missing,
            distinct=len(numbers) + len(texts),
            min=min(numbers, default=None),
            max=max(numbers, default=None),
        )
