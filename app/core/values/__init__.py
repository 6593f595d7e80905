"""What a cell means. Training and scoring both read values through this package."""

from app.core.values.cells import cell_reader
from app.core.values.columns import ColumnValues, read_column
from app.core.values.formats import BadValueError, ColumnFormat
from app.core.values.text import as_text, category_key, name_key, storable

__all__ = [
    "BadValueError",
    "ColumnFormat",
    "ColumnValues",
    "as_text",
    "category_key",
    "cell_reader",
    "name_key",
    "read_column",
    "storable",
]
