"""The one file reader: bytes to records, and records to typed columns."""

from app.importing.chunks import BrokenRow, ColumnChunk
from app.importing.columns.bulk import read_column
from app.importing.columns.summary import ColumnInfo, ValueCounts, count_columns, value_key
from app.importing.dataset import TypedTable, read_dataset
from app.importing.notes import FileWarning, Skipped
from app.importing.opening import is_packed
from app.importing.options import Limits, ReadOptions
from app.importing.rows import Rows, read_rows

Dataset = TypedTable

__all__ = [
    "BrokenRow",
    "ColumnChunk",
    "ColumnInfo",
    "Dataset",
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
