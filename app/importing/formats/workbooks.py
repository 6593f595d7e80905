"""Excel workbooks. A cell reads as what it shows, with its number unrounded."""

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import lru_cache, partial
from io import StringIO
from itertools import islice
from typing import IO, Any

from app.core.values import fold, storable
from app.errors import InvalidError, LoanleafError
from app.importing.formats.sheet import Sheet, filled
from app.importing.notes import Notes, listed, quoted
from app.importing.options import SPARE_ROWS, Limits
from app.importing.source import NumberedRow, unreadable

XLSX = b"PK\x03\x04"
XLS = b"\xd0\xcf\x11\xe0"

# Each cell is its value and its number format.
RawRows = Iterator[list[tuple[Any, str]]]
Tabs = dict[str, Callable[[], RawRows]]

_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].')
_ROW_TAG = re.compile(rb"<(?:\w+:)?row[ >/]")
_BARE_FORMULA = re.compile(rb'<c r="\w+"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def workbook_sheet(
    file: IO[bytes], name: str | None, limits: Limits, notes: Notes, cleanup: ExitStack
) -> Sheet:
    is_xlsx = file.read(len(XLSX)) == XLSX
    file.seek(0)
    with _library_faults():
        tabs, hidden = _open_xlsx(file, limits, notes, cleanup) if is_xlsx else _open_xls(file, cleanup)
    tab = _named_tab(tabs, name) if name else _only_table(tabs, hidden, limits, notes)
    return Sheet(_rows(tabs[tab], limits), decimal=".", is_workbook=True)


@contextmanager
def _library_faults() -> Iterator[None]:
    """On a damaged file, the libraries raise whatever their parsers happen to meet."""
    try:
        yield
    except (LoanleafError, MemoryError):
        raise
    except Exception:
        raise unreadable("Excel workbook without a password") from None


def _named_tab(tabs: Tabs, name: str) -> str:
    by_key = {str(number): tab for number, tab in enumerate(tabs, 1)} | {fold(tab): tab for tab in tabs}
    if fold(name) not in by_key:
        raise InvalidError(
            "bad_option", f"There is no sheet {quoted(name)}. Set sheet to one of {listed(tabs)}."
        )
    return by_key[fold(name)]


def _only_table(tabs: Tabs, hidden: set[str], limits: Limits, notes: Notes) -> str:
    """A sheet of one or two columns beside a wider one is a cover or a glossary."""
    visible = [tab for tab in tabs if tab not in hidden]
    if len(visible) == 1:
        return visible[0]
    widths = {tab: _table_width(_rows(tabs[tab], limits)) for tab in visible}
    needed = min(max(widths.values(), default=0), 3)
    if not needed:
        raise InvalidError("empty_file", "No sheet holds a table. Send a header and at least one record.")
    tables = [tab for tab in visible if widths[tab] >= needed]
    if len(tables) > 1:
        raise InvalidError(
            "ambiguous_sheet", f"Several sheets hold a table. Set sheet to one of {listed(tables)}."
        )
    if others := [tab for tab in visible if widths[tab] and tab != tables[0]]:
        notes.warn(
            "other_sheets",
            f"Read the sheet {quoted(tables[0])}, not {listed(others)}. Set sheet for another.",
        )
    return tables[0]


def _table_width(rows: Iterator[NumberedRow]) -> int:
    """The most cells that two of the first rows fill."""
    return sorted([0, 0, *(len(filled(row)) for _, row in islice(rows, 100))])[-2]


def _rows(raw_rows: Callable[[], RawRows], limits: Limits) -> Iterator[NumberedRow]:
    cells = 0
    with _library_faults():
        for number, raw in enumerate(raw_rows(), 1):
            cells += len(raw)
            limits.check_cells(cells)
            while raw and raw[-1][0] in (None, ""):
                raw.pop()
            yield number, [_scalar(value, number_format) for value, number_format in raw]


def _scalar(value: Any, number_format: str) -> object:
    if value is None:
        return ""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if not isinstance(value, int | float) or not (math.isfinite(value) and abs(value) < 2**63):
        return str(value)
    return _display_rule(number_format)(int(value) if value == int(value) else value)


@lru_cache(maxsize=256)
def _display_rule(number_format: str) -> Callable[[float], object]:
    """Only two number formats change what a cell means."""
    if "%" in _LITERALS.sub("", number_format):
        return _percent
    if re.fullmatch("00+", number_format):
        return lambda code: f"{code:0{len(number_format)}}" if isinstance(code, int) else code
    return lambda number: number


def _percent(fraction: float) -> str:
    digits = f"{Decimal(f'{fraction:.15g}').scaleb(2):f}"
    return f"{digits}0%" if digits[-4:-3] == "." else f"{digits}%"  # 1.234% could be read as thousands


def _open_xlsx(file: IO[bytes], limits: Limits, notes: Notes, cleanup: ExitStack) -> tuple[Tabs, set[str]]:
    import openpyxl

    _check_archive(file, limits, notes)
    warnings.filterwarnings("ignore", module="openpyxl")  # they would put cells' values in the log
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    cleanup.callback(book.close)

    def raw_rows(tab: Any) -> RawRows:
        tab.reset_dimensions()  # some programs state them wrongly, which would cut records off
        for row in tab.rows:
            yield [
                (cell.value, cell.number_format if type(cell.value) in (int, float) else "") for cell in row
            ]

    hidden = {tab.title for tab in book.worksheets if tab.sheet_state != "visible"}
    return {tab.title: partial(raw_rows, tab) for tab in book.worksheets}, hidden


def _check_archive(file: IO[bytes], limits: Limits, notes: Notes) -> None:
    """openpyxl is slow and holds whole parts and rows in memory, so the limits are checked on the bytes."""
    is_uncalculated = False
    with zipfile.ZipFile(file) as archive:
        limits.check_bytes(sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            rows = since_row = 0
            with archive.open(part) as content:
                while piece := content.read(2**20):
                    found = len(_ROW_TAG.findall(piece))
                    rows, since_row = rows + found, 0 if found else since_row + len(piece)
                    limits.check_rows(rows - SPARE_ROWS)
                    limits.check_part(since_row, is_shared_text="sharedstrings" in part.filename.lower())
                    is_uncalculated |= b"</f>" in piece and _BARE_FORMULA.search(piece) is not None
    if is_uncalculated:
        notes.warn(
            "uncalculated_formulas",
            "Some formulas have no saved result, and read as blanks. Open the workbook and save it again.",
        )


def _open_xls(file: IO[bytes], cleanup: ExitStack) -> tuple[Tabs, set[str]]:
    import xlrd  # type: ignore[import-untyped]

    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=StringIO()
    )
    cleanup.callback(book.release_resources)

    def raw_cell(cell: Any) -> tuple[Any, str]:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode), ""
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value), ""
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value], ""
        number_format = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return cell.value, (number_format and number_format.format_str) or ""

    def raw_rows(tab: Any) -> RawRows:
        return (list(map(raw_cell, row)) for row in tab.get_rows())

    hidden = {tab.name for tab in book.sheets() if tab.visibility}
    return {tab.name: partial(raw_rows, tab) for tab in book.sheets()}, hidden
