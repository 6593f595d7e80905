"""The child process of `parquet.py`. It reads Parquet, and prints a JSON array for each row.

The first row has the names. In its place, an object names a column that holds lists or objects.
"""

import math
import resource
import sys
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

import orjson
from arro3.core import Array, DataType
from arro3.io import read_parquet

_MAX_MEMORY = 2**30
_ROWS_PER_BATCH = 256


def main() -> None:
    with suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    batches = read_parquet(sys.stdin.buffer, batch_size=_ROWS_PER_BATCH)
    fields = list(map(batches.schema.field, range(len(batches.schema))))
    for field in fields:
        if DataType.is_nested(field.type):
            _write({"nested": field.name})
            return
    # pandas stores its row numbers as a column once they have gaps.
    kept = [
        position
        for position, field in enumerate(fields)
        if not (field.name.startswith("__index_level_") and DataType.is_integer(field.type))
    ]
    _write([fields[position].name for position in kept])
    for batch in batches:
        for row in zip(*(_cells(batch.column(position)) for position in kept), strict=True):
            _write(row)


def _cells(column: Any) -> list[Any]:
    """Numbers and flags as they are, durations in days, and the rest as text. A null or NaN is empty."""
    if DataType.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if DataType.is_integer(kind) or DataType.is_boolean(kind):
        return ["" if cell is None else cell for cell in column.to_pylist()]
    if DataType.is_duration(kind):
        return ["" if cell is None else cell / timedelta(days=1) for cell in column.to_pylist()]
    texts = [text or "" for text in _texts(column)]
    if DataType.is_numeric(kind):  # by way of text, a float32's 0.1 does not become 0.10000000149
        return list(map(_number, texts))
    return [text.removesuffix("T00:00:00").replace("\0", "\N{REPLACEMENT CHARACTER}") for text in texts]


def _texts(column: Array) -> Any:
    kind = column.type
    if DataType.is_fixed_size_binary(kind) and any(len(cell or b"") == 16 for cell in column.to_pylist()):
        return [cell and str(UUID(bytes=cell)) for cell in column.to_pylist()]
    if DataType.is_binary(kind) or DataType.is_large_binary(kind) or DataType.is_fixed_size_binary(kind):
        return [cell and cell.decode() for cell in column.to_pylist()]  # a cast makes nulls of bad bytes
    return column.cast(DataType.large_utf8()).to_pylist()


def _number(text: str) -> object:
    if text in ("", "NaN"):
        return ""
    number = float(text)
    # An id of many digits, in a decimal column, keeps them all as text.
    if not math.isfinite(number) or (abs(number) >= 1e15 and text.isdigit()):
        return text
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _write(row: object) -> None:
    sys.stdout.buffer.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main()
