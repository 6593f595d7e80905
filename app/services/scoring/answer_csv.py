"""Answers as CSV, for spreadsheets and programs alike."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from app.core.impacts import MAX_REASONS

# What a spreadsheet would run as a formula. A number or a lone sign is none, and programs need it unchanged.
_FORMULA = re.compile(r"(?![-+](\d*\.?\d*|\d+\.?\d*[eE][-+]?\d+)\Z)\s*[-+=@\t\r\uff1d\uff0b\uff0d\uff20]")
_LEADING = ("decision", "application_id", "probability_bad", "score", "label")
_TRAILING = ("id", "model", "version")


class AnswerCsv:
    """Write `preamble` before the file's content: Excel needs it to read letters beyond ASCII."""

    def __init__(self, file: BinaryIO, classes: Sequence[str] = (), extra: Sequence[str] = ()) -> None:
        self.preamble = b""
        self._file = file
        self._classes = classes
        self._last = (*_TRAILING, *extra)
        reasons = [f"reason_{rank}{part}" for rank in range(1, MAX_REASONS + 1) for part in ("", "_text")]
        shares = [f"probability_of_{label}" for label in classes]
        self._write([[*_LEADING, *shares, *reasons, "warnings", "error", *self._last]])

    def add(self, answers: Iterable[dict[str, Any]]) -> None:
        self._write(map(self._cells, answers))

    def _cells(self, answer: dict[str, Any]) -> list[object]:
        reasons = [
            part for reason in answer.get("reasons") or () for part in (reason["code"], reason["text"])
        ]
        cells = [
            *map(answer.get, _LEADING),
            *map(answer.get("probabilities", {}).get, self._classes),
            *reasons,
            *[None] * (2 * MAX_REASONS - len(reasons)),
            "; ".join([f"{warning['feature']}: {warning['code']}" for warning in answer.get("warnings", ())]),
            answer["error"]["detail"] if "error" in answer else None,
            *map(answer.get, self._last),
        ]
        return [f"'{cell}" if type(cell) is str and _FORMULA.match(cell) else cell for cell in cells]

    def _write(self, rows: Iterable[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        if not (content := text.getvalue()).isascii():
            self.preamble = codecs.BOM_UTF8
        self._file.write(content.encode())
