"""The records of a block that is not yet full."""

from collections.abc import Sequence
from typing import Any

from app.importing.blocks import TableBlock
from app.importing.formats.sheet import Run


class Gathering:
    """Takes records one at a time or in runs, and keeps them by column, up to the table's width."""

    def __init__(self, names: Sequence[str]) -> None:
        self.lines: list[int] = []
        self.broken: dict[int, str] = {}
        self.short: dict[int, str] = {}
        self.characters = 0
        self._names = names
        self._lengths: list[int] = []
        self._columns: list[list[Any]] = [[] for _ in names]
        # Those that came one at a time and are not in the columns yet.
        self._rows: list[Sequence[Any]] = []

    def add(self, line: int, row: Sequence[Any], length: int) -> None:
        self.lines.append(line)
        self._rows.append(row)
        self._lengths.append(length)
        self.characters += length

    def add_run(self, run: Run, part: slice) -> None:
        self.lines += run.lines[part]
        self._lengths += run.lengths[part]
        self.characters += sum(run.lengths[part])
        for cells, more in zip(self.columns(), run.columns, strict=False):
            cells += more[part]

    def columns(self) -> list[list[Any]]:
        for cells, more in zip(self._columns, zip(*self._rows, strict=False), strict=False):
            cells += more
        self._rows.clear()
        return self._columns

    def finished(self) -> TableBlock:
        columns = zip(self._names, self.columns(), strict=True)
        return TableBlock(self.lines, self._lengths, self.broken, self.short, dict(columns))
