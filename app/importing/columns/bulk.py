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


def _json_floats(joined: str) -> list[Any]:
    if "-" not in joined or "-0" not in joined:  # it would give -0.0
        with suppress(msgspec.DecodeError):
            return _FLOATS.decode(f"[{joined or 'null'}]")
        # Blanks become null: twice, as two in a row share a comma.
        text = f",{joined},".replace(",,", ",null,").replace(",,", ",null,")
        with suppress(msgspec.DecodeError):  # JSON has no 007 and no .5
            return _FLOATS.decode(f"[{text[1:-1]}]")
    return python_floats(joined)
