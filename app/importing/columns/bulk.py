"""`read_column` with msgspec's parser of floats, which is three times as fast as Python's own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from app.core import values
from app.core.table import Value
from app.core.values.columns import python_floats

_FLOATS = msgspec.json.Decoder(list[float | None])


def read_column(
    cells: Sequence[Any], format: values.ColumnFormat, cache: dict[Any, Value] | None = None
) -> values.ColumnValues:
    return values.read_column(cells, format, cache, _json_floats)


def _json_floats(cells: Sequence[str]) -> list[Any]:
    text = ",".join(cells) if all(cells) else ",".join([cell or "null" for cell in cells])
    if "-0" not in text:  # it would give -0.0
        with suppress(msgspec.DecodeError):  # JSON has no 007 and no .5
            return _FLOATS.decode(f"[{text}]")
    return python_floats(cells)
