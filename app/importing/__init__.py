"""The one file reader, in three stages: `formats`, `table` and `columns`.

`read_dataset` gives a whole file as typed columns, or refuses it. `read_rows` gives a batch's cells as they
were sent, so that each row can fail alone.
"""

from app.importing.chunks import BrokenRow, ColumnChunk
from app.importing.columns.bulk import read_column
from app.importing.columns.summary import ColumnInfo, ValueCounts, count_columns, value_key
from app.importing.dataset import TypedTable, read_dataset
from app.importing.formats.archives import is_packed
from app.importing.notes import FileWarning, Skipped
from app.importing.options import Limits, ReadOptions
from app.importing.rows import Rows, read_rows

__all__ = [
    "BrokenRow",
    "ColumnChunk",
    "ColumnInfo",
    "FileWarning",
    "Limits",
    "ReadOptions",
    "Rows",
    "Skipped",
    "TypedTable",
    "ValueCounts",
    "count_columns",
    "is_packed",
    "read_column",
    "read_dataset",
    "read_rows",
    "value_key",
]
