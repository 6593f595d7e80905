"""The different values of a typed column, and the figures that describe it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from app.core.table import ColumnType, Row, Value
from app.core.values import ColumnFormat, category_key
from app.importing.spool import Spool, Spooled

# A longer text is known by its SHA-256, which has this many digits.
_MAX_KEY_LENGTH = 64
# In all columns together.
_MAX_VALUES_IN_MEMORY = 500_000


@dataclass(frozen=True)
class ColumnInfo:
    """`distinct` is exact, and counts the spellings of a category once. Only numbers have `min` and `max`."""

    name: str
    format: ColumnFormat
    missing: int
    distinct: int
    min: float | None = None
    max: float | None = None


class ValueCounts(NamedTuple):
    """A column's blanks, the sorted keys of its other values, and how many cells have each."""

    missing: int
    keys: list[Any]
    counts: list[int]


def value_key(column_type: ColumnType, value: Any) -> Any:
    """What equal values share. It is stored with each dataset, so a change here needs a migration."""
    if column_type == "number":
        return value
    key = category_key(value) if column_type == "category" else value
    return hashlib.sha256(key.encode()).hexdigest() if len(key) > _MAX_KEY_LENGTH else key


def count_values(column_type: ColumnType, values: Iterable[Value]) -> ValueCounts:
    return _by_key(column_type, Counter(values))


def _by_key(column_type: ColumnType, counts: Counter[Any]) -> ValueCounts:
    missing = counts.pop(None, 0)
    if column_type == "category" or (
        column_type != "number" and max(map(len, counts), default=0) > _MAX_KEY_LENGTH
    ):
        spellings, counts = counts, Counter()
        for value, count in spellings.items():
            counts[value_key(column_type, value)] += count
    keys = sorted(counts)
    is_unique = counts.total() == len(keys)
    return ValueCounts(missing, keys, [1] * len(keys) if is_unique else list(map(counts.__getitem__, keys)))


def count_columns(types: Sequence[ColumnType], chunks: Iterable[Sequence[Row]]) -> Iterator[ValueCounts]:
    """`count_values` for each column of typed rows. Those with many values are counted one at a time."""
    with ExitStack() as cleanup:
        spool, room = Spool(cleanup), _MAX_VALUES_IN_MEMORY // len(types)
        columns: list[tuple[Counter[Any], list[Spooled]]] = [(Counter(), []) for _ in types]
        for chunk in filter(None, chunks):
            for (counts, uncounted), values in zip(columns, zip(*chunk, strict=True), strict=True):
                if len(counts) < room:
                    counts.update(values)
                else:
                    uncounted.append(spool.put(values, len(values)))
        for column_type in types:
            counts, uncounted = columns.pop(0)
            counts.update(chain.from_iterable(fetch() for fetch in uncounted))
            yield _by_key(column_type, counts)


def describe(name: str, format: ColumnFormat, values: ValueCounts) -> ColumnInfo:
    keys = values.keys
    low, high = (keys[0], keys[-1]) if format.type == "number" and keys else (None, None)
    return ColumnInfo(name, format, values.missing, len(keys), low, high)
