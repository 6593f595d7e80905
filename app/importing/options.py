"""What the user says about a file, and how large a file may be."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from app.core.table import ColumnType
from app.errors import InvalidError, TooLargeError

# A spreadsheet may save all its empty rows and columns, which should not count against the limits.
SPARE_ROWS, SPARE_COLUMNS = 2**20, 2**14

_MAX_MERGED_CELLS = 2**20
_PYTHON_ONLY_CODECS = {"unicode-escape", "raw-unicode-escape", "idna", "punycode"}
_MARK_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "space": " ",
    "point": ".",
}


@dataclass(frozen=True)
class ReadOptions:
    """The user's options. Whatever is left at None is worked out from the file."""

    delimiter: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    column_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", tuple(self.missing))  # JSON brings it back as a list
        for option in ("delimiter", "decimal"):
            mark = getattr(self, option)
            object.__setattr__(self, option, _MARK_NAMES.get(mark, mark))
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise _bad_option("delimiter must be one character, or comma, semicolon, tab, bar or space.")
        if self.encoding is not None and not _is_character_set(self.encoding):
            raise _bad_option("encoding must name a character set, such as utf-8, cp1251 or gbk.")
        if self.decimal not in (None, ".", ","):
            raise _bad_option("decimal must be point or comma.")
        if self.header_row is not None and self.header_row < 1:
            raise _bad_option("header_row counts from 1.")
        if not set(self.types.values()) <= set(get_args(ColumnType)):
            raise _bad_option("type must be COLUMN:number, COLUMN:category, COLUMN:date or COLUMN:text.")


@dataclass(frozen=True)
class Limits:
    """How large a file may be. The limits also hold for what a compressed file unpacks to."""

    max_bytes: int = 512 * 2**20
    max_rows: int = 5_000_000
    max_columns: int = 2_000
    max_cells: int = 250_000_000
    max_record_length: int = 2**20

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise _past("file_too_large", f"Unpacked, the file has more than {self.max_bytes:,} bytes")

    def check_rows(self, rows: int) -> None:
        if rows > self.max_rows:
            raise _past("too_many_rows", f"The file has more than {self.max_rows:,} rows")

    def check_columns(self, columns: int) -> None:
        if columns > self.max_columns:
            raise _past("too_many_columns", f"The file has more than {self.max_columns:,} columns")

    def check_table(self, rows: int, columns: int) -> None:
        self.check_rows(rows)
        self.check_columns(columns)
        self.check_cells(rows * columns)

    def check_cells(self, cells: int) -> None:
        if cells > self.max_cells:
            raise _past("too_many_cells", f"The file has more than {self.max_cells:,} cells")

    def check_part(self, size: int, is_shared_text: bool) -> None:
        """A workbook's texts, styles and single rows are each held in memory whole."""
        most = self.max_bytes // 4 if is_shared_text else 16 * self.max_record_length
        if size > max(most, 2**20):
            raise _past(
                "file_too_large", f"One part of the workbook has more than {most:,} bytes", "Save it as CSV"
            )

    def check_merged_cells(self, count: int) -> None:
        if count > _MAX_MERGED_CELLS:
            cause = f"The workbook has more than {_MAX_MERGED_CELLS:,} merged cells"
            raise _past("file_too_large", cause, "Save it as CSV")

    def check_non_records(self, non_records: int, records: int) -> None:
        if non_records > SPARE_ROWS + 2 * records:
            raise _past("too_many_rows", f"The file has more than {SPARE_ROWS:,} rows that are no records")

    def check_record(self, length: int) -> None:
        if length > self.max_record_length:
            raise _past("record_too_long", f"A record has more than {self.max_record_length:,} characters")


def _is_character_set(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in _PYTHON_ONLY_CODECS


def _bad_option(detail: str) -> InvalidError:
    return InvalidError("bad_option", f"The option {detail}")


def _past(code: str, cause: str, way_out: str = "Send a smaller file") -> TooLargeError:
    return TooLargeError(code, f"{cause}, which is the limit. {way_out}.")
