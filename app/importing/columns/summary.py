"""The figures that describe a typed column."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from app.core.table import Row, Value
from app.core.values import ColumnFormat, category_key
from app.importing.spool import Spool, Spooled


@dataclass(frozen=True)
class ColumnInfo:
    """`distinct` is exact, and counts the spellings of a category once. Only numbers have `min` and `max`."""

    name: str
    format: ColumnFormat
    missing: int
    distinct: int
    min: float | None = None
    max: float | None = None


def describe(name: str, format: ColumnFormat, values: list[Value]) -> ColumnInfo:
    distinct: set[Any] = set(values)
    missing = values.count(None) if None in distinct else 0
    distinct.discard(None)
    if format.type == "category":
        distinct = set(map(category_key, distinct))
    low, high = (min(distinct), max(distinct)) if format.type == "number" and distinct else (None, None)
    return ColumnInfo(name, format, missing, len(distinct), low, high)


def describe_columns(
    formats: Mapping[str, ColumnFormat], chunks: Iterable[Sequence[Row]]
) -> list[ColumnInfo]:
    """For rows that are typed already, in the order of `formats`. One column is in memory at a time."""
    with ExitStack() as cleanup:
        spool = Spool(cleanup)
        columns: list[list[Spooled]] = [[] for _ in formats]
        for chunk in filter(None, chunks):
            for pieces, values in zip(columns, zip(*chunk, strict=True), strict=True):
                pieces.append(spool.put(values, len(values)))
        return [
            describe(name, format, [value for fetch in pieces for value in fetch()])
            for (name, format), pieces in zip(formats.items(), columns, strict=True)
        ]
