"""Excel workbooks. A cell reads as what it shows, with its number unrounded."""

import datetime
import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import IO, Any

from app.core.values import name_key, storable
from app.errors import InvalidError
from app.importing.formats.excel import MergedCell, Tab, open_xls, open_xlsx
from app.importing.formats.sheet import Sheet, filled
from app.importing.formats.signatures import ZIP, first_bytes
from app.importing.notes import Notes, listed, quoted
from app.importing.options import Limits
from app.importing.source import NumberedRow, library_faults

Tabs = dict[str, Tab]

_KIND = "Excel workbook without a password"
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].')
_FRACTION = re.compile(r"\s*-?0?[.,]0*[1-9]\d*\s*")
_TOTAL = re.compile(r"(?:grand |sub[- ]?)?totals?:?")


def workbook_sheet(
    file: IO[bytes], name: str | None, limits: Limits, notes: Notes, cleanup: ExitStack
) -> Sheet:
    """The sheet of that name, or else the one that holds a table."""
    with library_faults(_KIND):
        is_xlsx = first_bytes(file).startswith(ZIP)
        tabs, from_1904 = open_xlsx(file, limits, notes, cleanup) if is_xlsx else open_xls(file, cleanup)
    tab = tabs[_named_tab(tabs, name) if name else _only_table(tabs, limits, notes)]
    rows = _unmerged(_rows(tab, limits), tab.merged, limits)
    return Sheet(rows, decimal=".", has_typed_cells=True, counts_days_from_1904=from_1904)


def _named_tab(tabs: Tabs, name: str) -> str:
    by_key = {str(number): tab for number, tab in enumerate(tabs, 1)} | {name_key(tab): tab for tab in tabs}
    if name_key(name) not in by_key:
        raise InvalidError(
            "bad_option", f"There is no sheet {quoted(name)}. Set sheet to one of {listed(tabs)}."
        )
    return by_key[name_key(name)]


def _only_table(tabs: Tabs, limits: Limits, notes: Notes) -> str:
    """The one visible sheet with a table. One of one or two columns beside a wider one is a cover."""
    visible = [tab for tab in tabs if not tabs[tab].is_hidden]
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


def _rows(tab: Tab, limits: Limits) -> Iterator[NumberedRow]:
    cells = 0
    with library_faults(_KIND):
        for number, raw in enumerate(tab.rows(), 1):
            cells += len(raw)
            limits.check_cells(cells)
            while raw and raw[-1][0] in (None, ""):
                raw.pop()
            for value, number_format in raw:
                if "%" in number_format and _is_text_fraction(value, number_format):
                    raise InvalidError(
                        "ambiguous_number",
                        f"Row {number} has {quoted(value)} as text in a percent cell, "
                        "so its scale is unclear. Convert such cells to numbers, or add the % sign.",
                    )
            yield number, [_scalar(value, number_format) for value, number_format in raw]


def _is_text_fraction(value: object, number_format: str) -> bool:
    is_fraction = isinstance(value, str) and _FRACTION.fullmatch(value) is not None
    return is_fraction and _display_rule(number_format) is _percent


def _unmerged(rows: Iterator[NumberedRow], merged: list[MergedCell], limits: Limits) -> Iterator[NumberedRow]:
    """Gives a merged cell's value to each row that it spans, but for blank rows and subtotals."""
    waiting = sorted(merged, reverse=True)
    spanning: dict[int, tuple[int, object]] = {}
    cells = 0
    for number, row in rows:
        while waiting and waiting[-1].first_row <= number:
            _, last_row, column = waiting.pop()
            if column < len(row):
                spanning[column] = last_row, row[column]
        own = filled(row) if spanning else []
        if own and not _TOTAL.fullmatch(name_key(str(row[own[0]]))):
            spanning = {column: span for column, span in spanning.items() if span[0] >= number}
            row += [""] * (max(spanning, default=0) + 1 - len(row))
            limits.check_cells(cells := cells + len(row))
            for column, (_, value) in spanning.items():
                row[column] = value
        yield number, row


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
    """What a number format does to its number. Only percentages and padding zeros change the meaning."""
    if "%" in _LITERALS.sub("", number_format):
        return _percent
    if re.fullmatch("00+", number_format):
        return lambda code: f"{code:0{len(number_format)}}" if isinstance(code, int) else code
    return lambda number: number


def _percent(fraction: float) -> str:
    digits = f"{Decimal(f'{fraction:.15g}').scaleb(2):f}"
    return f"{digits}0%" if digits[-4:-3] == "." else f"{digits}%"  # 1.234% could be read as thousands
