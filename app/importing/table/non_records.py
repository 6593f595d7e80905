"""Tells a report's totals, notes and repeated headers from its records. In doubt, a row is a record."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

from app.core.values import name_key
from app.core.values.numbers import parse_number
from app.importing.formats.sheet import cells_at, filled, is_filled, kind_of
from app.importing.table.gathering import Gathering
from app.importing.table.header import CellRows
from app.importing.table.layout import TableLayout

_TOTAL = (
    r"(?:(?:grand |sub[- ]?)?(?:total(?:s|e|es)?|totaal)"
    r"|sum|summe|gesamt(?:summe)?|zwischensumme|average|mean|count)"
)
_TOTAL_LABEL = re.compile(
    rf"{_TOTAL}(?: (?:for|of|all|amount|loans|records|rows|général|general)\b.*| ?[:(].*| [\d.,]+)?"
)
_TOTAL_WORD = re.compile(rf"{_TOTAL}\b.*|.* (?:sub)?totals?:?")
_ALSO_CATEGORIES = ("average", "mean", "count")
_RULE = re.compile(r"[-=_*+` ]{3,}|\x1a")  # DOS ends a file with Ctrl-Z
_COUNT = r"\W*\d+ (?:rows?|records?|loans?|accounts?)\b.*"
_NOTE = re.compile(
    rf"#+ .*|\*.* .*|page \d+.*|end of .*|{_COUNT}"
    r"|(?:report )?(?:generated|printed|exported|created|prepared|source|notes?)[: ].*|[^:]*[^\W\d]:(?: .*)?"
)
_STARTS = {"", "tot", "sub", "gra", "sum", "ges", "zwi", "ave", "mea", "cou", "---", "===", "___", "***"}
_ENDS = (":", "total", "totals")
# Adding up a column is slow, so a file gets only so many such checks.
_MAX_SUMS = 50


class NonRecordFinder:
    """Judges a row against the header, the titles above it and the records so far."""

    def __init__(self, layout: TableLayout) -> None:
        self._header = _filled_keys(layout.header)
        self._titles = {_filled_keys(title) for title in layout.titles}
        self._sample = [row for _, row in layout.first_rows]
        self._width = len(self._header)
        self._last_block = Gathering(layout.names)
        self._passed = self._last_total = 0
        self._sums_left = _MAX_SUMS
        # A non-record has one of these two cells blank, or its lead `is_doubtful`.
        self.lead, self.second = (filled(layout.header) * 2)[:2]
        self._labels = {_label(row) for row in (layout.header, *layout.titles)}

    def is_doubtful(self, cell: str) -> bool:
        """Whether a row that starts so deserves a closer look. This runs on every row."""
        label = cell.strip().lower()
        return label in self._labels or label[:3] in _STARTS or label.endswith(_ENDS)

    def passed(self, records: Gathering) -> None:
        self._last_block = records
        self._passed += len(records.lines)

    def reason(self, row: Sequence[Any], records: Gathering) -> str | None:
        """Why the row is no record, if it is none. `records` are those since the last `passed`."""
        lacks_lead = self.lead < len(row) and row[self.lead] == "" and self.lead in self._usually_filled
        if not (self.is_doubtful(_label(row)) or lacks_lead or len(row) - row.count("") <= 2):
            return None
        cell_keys = _filled_keys(row) or ("",)
        if cell_keys == self._header:
            return "repeated header"
        if cell_keys in self._titles:
            return "repeated title"
        if all(map(_RULE.fullmatch, cell_keys)):
            return "ruled line"
        if self._is_total(row, cell_keys[0], lacks_lead, records):
            self._last_total = self._count(records)
            return "total"
        return "note" if self._is_note(row, cell_keys) else None

    def _is_total(self, row: Sequence[Any], label: str, lacks_lead: bool, records: Gathering) -> bool:
        """Whether the row is a total. A label is not enough, as a borrower or a category may have it."""
        has_word = _TOTAL_WORD.fullmatch(label) is not None
        if not (has_word or lacks_lead) or label in self._category_labels:
            return False
        kinds = {position: kind_of(row[position]) for position in filled(row)}
        figures = list(kinds)[has_word:]
        if not all(_is_figure(row[position]) for position in figures):
            return False
        gaps = {position for position in self._usually_filled if kinds.get(position, "missing") == "missing"}
        has_label = _TOTAL_LABEL.fullmatch(label) is not None
        if has_label and label in _ALSO_CATEGORIES and not 0 < self._last_total == self._count(records):
            is_plain = any(kind_of(cells_at(self._records, position)[0]) == "word" for position in gaps)
        else:
            is_plain = has_label and bool(gaps or (not figures and self._width > 2))
        if is_plain or self._adds_up(row, figures, records, has_label):
            return True
        if has_label:
            self._category_labels.add(label)
        return False

    def _adds_up(self, row: Sequence[Any], figures: list[int], records: Gathering, has_label: bool) -> bool:
        """Whether at least half the figures are the sum of their column, or of its last section."""
        self._sums_left -= 1
        # Flags and small counts add up by chance.
        if self._sums_left < 0 or not any(
            abs(_amount(row[at], mark)) >= 10 for at, mark in product(figures, ".,")
        ):
            return False
        forgotten = self._passed - len(self._last_block.lines)

        def is_sum(position: int, mark: str) -> bool:
            total = _amount(row[position], mark)
            amounts = [
                _amount(cell, mark) for cell in self._last_block.cells(position) + records.cells(position)
            ]
            return (forgotten > 0 and has_label and total >= sum(amounts) > 0) or any(
                len(part) - part.count(0.0) > 1 and math.isclose(total, sum(part), abs_tol=0.011)
                for part in (amounts, amounts[max(self._last_total - forgotten, 0) :])
            )

        sums = sum(is_sum(position, ".") or is_sum(position, ",") for position in figures)
        return 2 * sums >= len(figures) + (not has_label)

    def _count(self, records: Gathering) -> int:
        return self._passed + len(records.lines)

    def _is_note(self, row: Sequence[Any], cell_keys: tuple[str, ...]) -> bool:
        text = cell_keys[0]
        if self._width < 2 or len(cell_keys) > (2 if text.endswith(":") else 1) or text.isalnum():
            return False
        usual = [name_key(str(cell)) for cell in cells_at(self._records, filled(row)[0])]
        if _NOTE.fullmatch(text):
            return not any(map(_NOTE.fullmatch, usual))
        most_spaces = max((cell.count(" ") for cell in usual), default=0)
        return kind_of(text) == "word" and text.count(" ") > 2 * most_spaces + (len(row) > 1)

    @cached_property
    def _records(self) -> CellRows:
        """The rows of the sample that are plainly records."""
        keys_by_row = ((row, _filled_keys(row)) for row in self._sample)
        return [
            row
            for row, cell_keys in keys_by_row
            if 2 * len(cell_keys) > self._width
            and cell_keys != self._header
            and not _TOTAL_WORD.fullmatch(cell_keys[0])
            and not cell_keys[0].endswith(":")
        ]

    @cached_property
    def _category_labels(self) -> set[str]:
        """Words for a total that records of this table start with."""
        keys_by_row = (keys for keys in map(_filled_keys, self._sample) if keys != self._header)
        return {
            label
            for label, *rest in keys_by_row
            if _TOTAL_LABEL.fullmatch(label)
            and 2 * len(rest) >= self._width - 1
            and not all(map(_is_figure, rest))
        }

    @cached_property
    def _usually_filled(self) -> set[int]:
        counts = Counter(position for row in self._records for position in filled(row))
        return {position for position, count in counts.items() if 2 * count > len(self._records)}


def _filled_keys(row: Sequence[Any]) -> tuple[str, ...]:
    return tuple(name_key(str(cell)) for cell in row if is_filled(cell))


def _is_figure(cell: object) -> bool:
    return kind_of(cell) in ("number", "missing") or re.fullmatch(_COUNT, name_key(str(cell))) is not None


def _label(row: Sequence[Any]) -> str:
    return str(next(filter(is_filled, row))).strip().lower()


def _amount(cell: object, mark: str) -> float:
    if isinstance(cell, float):
        return cell
    number = parse_number(str(cell))
    return float(f"{number.readings.get(mark, 0)}e{number.exponent}") if number else 0.0
