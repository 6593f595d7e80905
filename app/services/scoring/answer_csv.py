"""Answers as CSV, for spreadsheets and programs alike."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, BinaryIO

from app.core.impacts import MAX_REASONS
from app.schemas.answers import Answer, FailedRow
from app.schemas.predictions import MissingBlock
from app.schemas.structs import to_json

# What a spreadsheet would run as a formula. A number or a lone sign is none, and programs need it unchanged.
_FORMULA = re.compile(r"(?![-+](\d*\.?\d*|\d+\.?\d*[eE][-+]?\d+)\Z)\s*[-+=@\t\r\uff1d\uff0b\uff0d\uff20]")
_LEADING = ("decision", "application_id", "probability_bad", "score", "label")
_TRAILING = ("id", "model", "version")
_REASONS = [f"reason_{rank}{part}" for rank in range(1, MAX_REASONS + 1) for part in ("", "_text")]
_NO_REASONS = [None] * len(_REASONS)
# Any other field of an answer gets a column at the end.
_PLACED = {*_LEADING, *_TRAILING, "reasons", "warnings", "probabilities", "policy"}


class AnswerCsv:
    """Write `preamble` before the file's content: Excel needs it to read letters beyond ASCII."""

    def __init__(
        self, file: BinaryIO, classes: Sequence[str] = (), extra: Sequence[str] = (), last: Sequence[str] = ()
    ) -> None:
        """`extra` and `last` are fields beyond an answer's own. They stand either side of the unplaced."""
        self.preamble = b""
        self._file = file
        self._classes = classes
        unplaced = [field for field in Answer.__struct_fields__ if field not in _PLACED]
        self._trailing = (*_TRAILING, *extra, *unplaced, *last)
        shares = [f"probability_of_{label}" for label in classes]
        self._write([_as_cells([*_LEADING, *shares, *_REASONS, "warnings", "error", *self._trailing])])

    def add(self, results: Sequence[Answer | FailedRow | MissingBlock]) -> None:
        def column(field: str) -> list[Any]:
            return list(map(getattr, results, repeat(field), repeat(None)))

        columns = [
            *map(column, _LEADING),
            *([each and each[label] for each in column("probabilities")] for label in self._classes),
            *zip(*map(_reason_cells, column("reasons")), strict=True),
            [
                (each and "; ".join([f"{w.feature}: {w.code}" for w in each])) or None
                for each in column("warnings")
            ],
            [each and each.detail for each in column("error")],
            *map(column, self._trailing),
        ]
        self._write(zip(*map(_as_cells, columns), strict=True))

    def _write(self, rows: Iterable[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        if not (content := text.getvalue()).isascii():
            self.preamble = codecs.BOM_UTF8
        self._file.write(content.encode())


def _reason_cells(reasons: Sequence[Any] | None) -> Sequence[str | None]:
    if not reasons:
        return _NO_REASONS
    return ([part for reason in reasons for part in (reason.code, reason.text)] + _NO_REASONS)[
        : len(_REASONS)
    ]


def _as_cells(column: Sequence[Any]) -> Sequence[Any]:
    """Lists and objects become JSON, and text that a spreadsheet would run gets an apostrophe."""
    kinds = set(map(type, column))
    if not kinds.isdisjoint((dict, list, tuple)):
        return [None if cell is None else to_json(cell).decode() for cell in column]
    if str in kinds and (
        formulas := {cell for cell in set(column) if type(cell) is str and _FORMULA.match(cell)}
    ):
        return [f"'{cell}" if cell in formulas else cell for cell in column]
    return column
