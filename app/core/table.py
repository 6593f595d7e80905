"""Typed records, held column by column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["number", "category", "date", "text"]

# A finite float for a number, ISO text for a date, text otherwise, and None for a blank.
Value = float | str | None
Row = Sequence[Value]


@dataclass(frozen=True)
class Column:
    """Each category appears under one spelling, so equal values compare equal."""

    name: str
    type: ColumnType
    values: Sequence[Value]


@dataclass(frozen=True)
class Table:
    ids: Sequence[str]
    columns: Sequence[Column]
    id_column: str | None = None
