"""Answers as CSV, for spreadsheets and programs alike."""

import codecs
import re
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, BinaryIO

from app.core.impacts import MAX_REASONS
from app.core.memo import Memo
from app.schemas.answers import Answer, FailedRow
from app.schemas.predictions import MissingBlock
from app.schemas.structs import to_json

_FORMULA_SIGNS = "-+=@\t\r\uff1d\uff0b\uff0d\uff20"
# What a spreadsheet would run as a formula. A number or a lone sign is none, and programs need it unchanged.
_FORMULA = re.compile(rf"(?![-+](\d*\.?\d*|\d+\.?\d*[eE][-+]?\d+)\Z)\s*[{_FORMULA_SIGNS}]")
# In texts that each follow a NUL.
_MAY_BE_FORMULA = re.compile(rf"\0[{_FORMULA_SIGNS}\s]")
_LEADING = ("decision", "application_id", "probability_bad", "score", "label")
_TRAILING = ("id", "model", "version")
_REASONS = [f"reason_{rank}{part}" for rank in range(1, MAX_REASONS + 1) for part in ("", "_text")]
# Any other field of an answer gets a column at the end.
_PLACED = {*_LEADING, *_TRAILING, "reasons", "warnings", "probabilities", "policy"}


class AnswerCsv:
    """Write `preamble` before the file's content: Excel needs it to read letters beyond ASCII."""

    def __init__(
        self,
        file: BinaryIO,
        classes: Sequence[str] = (),
        extra: Sequence[str] = (),
        last: Sequence[str] = (),
        reword: Callable[[str], str] = str,
    ) -> None:
        """`extra` and `last` are fields beyond an answer's own. They stand either side of the unplaced.

        `reword` is applied to the text of each error.
        """
        self.preamble = b""
        self._file = file
        self._classes = classes
        self._reword = reword
        unplaced = [field for field in Answer.__struct_fields__ if field not in _PLACED]
        self._trailing = (*_TRAILING, *extra, *unplaced, *last)
        shares = [f"probability_of_{label}" for label in classes]
        names = [*_LEADING, *shares, *_REASONS, "warnings", "error", *self._trailing]
        self._write([[_cell(name)] for name in names])

    def add(self, results: Sequence[Answer | FailedRow | MissingBlock]) -> None:
        def column(field: str) -> list[Any]:
            try:
                return list(map(attrgetter(field), results))
            except AttributeError:
                return list(map(getattr, results, repeat(field), repeat(None)))

        if not results:
            return
        shares = [[each and each[label] for each in column("probabilities")] for label in self._classes]
        warnings = [
            "; ".join([f"{w.feature}: {w.code}" for w in each]) if each else "" for each in column("warnings")
        ]
        errors = [self._reword(each.detail) if each else "" for each in column("error")]
        self._write(
            [
                *map(_cells, [*map(column, _LEADING), *shares]),
                _reason_cells(column("reasons")),
                *map(_cells, [warnings, errors, *map(column, self._trailing)]),
            ]
        )

    def _write(self, columns: Sequence[Sequence[str]]) -> None:
        content = "\r\n".join([*map(",".join, zip(*columns, strict=True)), ""])
        if not content.isascii():
            self.preamble = codecs.BOM_UTF8
        self._file.write(content.encode())


def _reason_cells(column: Sequence[Sequence[Any] | None]) -> list[str]:
    """For each row, the cells of all its reasons, already joined."""
    cell, blanks = Memo(_cell), [","] * MAX_REASONS
    none = ",".join(blanks)
    return [
        ",".join(([f"{cell[each.code]},{cell[each.text]}" for each in reasons] + blanks)[:MAX_REASONS])
        if reasons
        else none
        for reasons in column
    ]


def _cells(column: Sequence[Any]) -> Sequence[str]:
    """`_cell` of each of one field's values, in few calls. `csv.writer` takes three times as long."""
    first = column[0]
    if isinstance(first, str | int | None) and first is column[-1] and column.count(first) == len(column):
        return [_cell(first)] * len(column)
    try:
        text = "\0" + "\0".join(column)
    except TypeError:
        kinds = set(map(type, column))
    else:
        return Memo(_cell).of_all(column) if _needs_quotes(text) or _MAY_BE_FORMULA.search(text) else column
    if kinds == {int}:
        return to_json(column)[1:-1].decode().split(",")
    if not kinds.isdisjoint((dict, list, tuple)):
        column = [None if value is None else to_json(value).decode() for value in column]
    return Memo(_cell).of_all(column)


def _cell(value: object) -> str:
    """A value as it stands in the file. Text that a spreadsheet would run gets an apostrophe."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = f"'{value}" if _FORMULA.match(value) else value
    return '"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text


def _needs_quotes(text: str) -> bool:
    return "," in text or '"' in text or "\n" in text or "\r" in text
