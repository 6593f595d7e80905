"""Whether a column holds fractions or percentages, and whether a later file keeps to that.

A spreadsheet's 13.5% is 0.135 once its format is lost, as on the way through pandas.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from app.core.table import Value
from app.core.values import ColumnFormat
from app.errors import InvalidError
from app.importing.columns.bulk import read_column
from app.importing.columns.summary import ColumnInfo
from app.importing.notes import quoted

_NEARLY_ALL = 0.9
_MIN_VALUES, _MAX_VALUES = 3, 10_000


def with_scale(info: ColumnInfo, values: Sequence[Value]) -> ColumnInfo:
    """The column, with the scale of its values noted in its format."""
    if info.format.unit == "%":
        sizes = _sizes(values[:: len(values) // _MAX_VALUES + 1])
        above_one = sum(size > 1 for size in sizes) > _NEARLY_ALL * len(sizes)
        return replace(info, format=replace(info.format, above_one=above_one))
    if info.format.unit or info.min is None or info.max is None or not -1 <= info.min <= info.max <= 1:
        return info
    return replace(info, format=replace(info.format, fractions=True))


def refuse_fractions(name: str, cells: Sequence[Any], format: ColumnFormat) -> None:
    """Refuses a later file that has bare fractions where the first had percentages."""
    if not format.above_one:
        return
    bare = [cell for cell in cells[:_MAX_VALUES] if "%" not in str(cell)]
    sizes = _sizes(read_column(bare, format).values)
    if len(sizes) >= _MIN_VALUES and sum(size <= 1 for size in sizes) > _NEARLY_ALL * len(sizes):
        raise InvalidError(
            "ambiguous_number",
            f"The column {quoted(name)} takes percentages such as 13.5, but here it seems to hold fractions "
            "such as 0.135. Multiply them by 100, or add the % sign if they are percentages.",
        )


def _sizes(values: Sequence[Value]) -> list[float]:
    return [abs(value) for value in values if isinstance(value, float) and value]
