"""Opens xlsx files with openpyxl and xls files with xlrd, and gives both the same form."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import StringIO
from typing import IO, Any, NamedTuple

from app.importing.notes import Notes
from app.importing.options import SPARE_ROWS, Limits

# Each cell is its value and its number format.
RawRows = Iterator[list[tuple[Any, str]]]

_ROW_TAG = re.compile(rb"<(?:\w+:)?row[ >/]")
_BARE_FORMULA = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_ESCAPED_CONTROL = re.compile("_x00([01][0-9A-Fa-f])_")


class MergedCell(NamedTuple):
    """Rows count from 1 and columns from 0."""

    first_row: int
    last_row: int
    column: int


class Tab(NamedTuple):
    rows: Callable[[], RawRows]
    merged: list[MergedCell]
    is_hidden: bool


class Workbook(NamedTuple):
    tabs: dict[str, Tab]
    counts_days_from_1904: bool


def open_xlsx(file: IO[bytes], limits: Limits, notes: Notes, cleanup: ExitStack) -> Workbook:
    from openpyxl.reader.excel import ExcelReader

    merged = _scan_archive(file, limits, notes)
    warnings.filterwarnings("ignore", module="openpyxl")  # they would put cells' values in the log
    reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.read()
    cleanup.callback(reader.wb.close)
    parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    tabs = {
        tab.title: Tab(partial(_xlsx_rows, tab), merged[parts[tab.title]], tab.sheet_state != "visible")
        for tab in reader.wb.worksheets
    }
    return Workbook(tabs, reader.wb.epoch.year == 1904)


def _xlsx_rows(tab: Any) -> RawRows:
    tab.reset_dimensions()  # some programs state them wrongly, which would cut records off
    for row in tab.rows:
        yield list(map(_xlsx_cell, row))


def _xlsx_cell(cell: Any) -> tuple[Any, str]:
    value = cell.value
    if type(value) is str and "_x00" in value:  # Excel writes a carriage return as _x000D_
        value = _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
    return value, "" if value is None else cell.number_format


def _scan_archive(file: IO[bytes], limits: Limits, notes: Notes) -> dict[str, list[MergedCell]]:
    """Checks the limits on the bytes, and finds each part's merged cells.

    openpyxl is slow and holds whole parts and rows in memory. As it streams, it passes over merged cells.
    """
    from openpyxl.utils import column_index_from_string

    is_uncalculated = False
    merged: dict[str, list[MergedCell]] = {}
    with zipfile.ZipFile(file) as archive:
        limits.check_bytes(sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            rows, since_row, before = 0, 0, b""
            spans: set[tuple[bytes, bytes, bytes]] = set()
            with archive.open(part) as content:
                while piece := content.read(2**20):
                    found = len(_ROW_TAG.findall(piece))
                    rows, since_row = rows + found, 0 if found else since_row + len(piece)
                    limits.check_rows(rows - SPARE_ROWS)
                    limits.check_part(since_row, is_shared_text="sharedstrings" in part.filename.lower())
                    is_uncalculated |= b"</f>" in piece and _BARE_FORMULA.search(piece) is not None
                    spans.update(span for span in _MERGED.findall(before + piece) if span[1] != span[2])
                    before = piece[-100:]  # a tag may be cut in two
                    limits.check_merged_cells(len(spans) + sum(map(len, merged.values()) if spans else ()))
            merged[part.filename] = [
                MergedCell(int(first), int(last), column_index_from_string(letters.decode()) - 1)
                for letters, first, last in spans
            ]
    if is_uncalculated:
        notes.warn(
            "uncalculated_formulas",
            "Some formulas have no saved result, and read as blanks. Open the workbook and save it again.",
        )
    return merged


def open_xls(file: IO[bytes], cleanup: ExitStack) -> Workbook:
    import xlrd  # type: ignore[import-untyped]
    from openpyxl.styles.numbers import is_timedelta_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=StringIO()
    )
    cleanup.callback(book.release_resources)
    epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH

    def raw_cell(cell: Any) -> tuple[Any, str]:
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value), ""
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value], ""
        found = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        number_format = (found and found.format_str) or ""
        if cell.ctype == xlrd.XL_CELL_DATE and cell.value >= 0:
            with suppress(OverflowError, ValueError):  # what is no date stays the number that was typed
                return from_excel(cell.value, epoch, is_timedelta_format(number_format)), ""
        return cell.value, number_format

    def raw_rows(tab: Any) -> RawRows:
        return (list(map(raw_cell, row)) for row in tab.get_rows())

    tabs = {
        tab.name: Tab(
            partial(raw_rows, tab),
            [MergedCell(above + 1, last, column) for above, last, column, _ in tab.merged_cells],
            bool(tab.visibility),
        )
        for tab in book.sheets()
    }
    return Workbook(tabs, bool(book.datemode))
