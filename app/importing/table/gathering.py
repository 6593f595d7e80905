"""The records of a block that is not yet full."""

from collections.abc import Sequence
from typing import Any

from app.core.values.columns import SEPARATOR
from app.importing.blocks import TableBlock
from app.importing.formats.sheet import Run


class Gathering:
    """Takes records one at a time or in runs, and keeps them by column, up to the table's width.

    With `joins_runs`, a run's cells are joined at once, while they are still in the processor's cache.
    """

    def __init__(self, names: Sequence[str], joins_runs: bool = False) -> None:
        self.lines: list[int] = []
        self.broken: dict[int, str] = {}
        self.short: dict[int, str] = {}
        self.characters = 0
        self._names, self._joins_runs = names, joins_runs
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
        for cells, more in zip(self._by_column(), run.columns, strict=False):
            cells += [SEPARATOR.join(more[part])] if self._joins_runs else more[part]

    def cells(self, position: int) -> list[Any]:
        """One column. There is none beyond the table's width."""
        cells = self._by_column()[position] if position < len(self._names) else []
        return SEPARATOR.join(cells).split(SEPARATOR) if cells and self._joins_runs else cells

    def _by_column(self) -> list[list[Any]]:
        for cells, more in zip(self._columns, zip(*self._rows, strict=False), strict=False):
            cells += more
        self._rows.clear()
        return self._columns

    def finished(self) -> TableBlock:
        columns = zip(self._names, self._by_column(), strict=True)
        return TableBlock(self.lines, self._lengths, self.broken, self.short, dict(columns), self._joins_runs)
