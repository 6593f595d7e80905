"""Keeps a large table out of memory between passes."""

import marshal
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import IO, Any

from app.core.values.columns import SEPARATOR
from app.runtime.scratch import scratch_file

Spooled = Callable[[], Any]

# About what a cell takes as an object of its own.
BYTES_PER_CELL = 50
_MAX_CELLS_IN_MEMORY = 1_000_000


class Spool:
    """Small tables never touch the disk. The rest goes to a nameless file, which no crash leaves behind."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._room = _MAX_CELLS_IN_MEMORY
        self._file: IO[bytes] | None = None

    def has_room(self, cells: int) -> bool:
        """Whether that many more cells would stay in memory."""
        return cells <= self._room

    def put_cells(self, cells: Sequence[Any]) -> Spooled:
        """`put` for a column. Texts are joined, which takes a tenth of the memory and is quicker to store."""
        try:
            joined = SEPARATOR.join(cells)
        except TypeError:
            return self.put(cells, len(cells))
        fetch = self.put(joined, len(joined) // BYTES_PER_CELL + 1)
        return lambda: fetch().split(SEPARATOR)

    def put(self, plain_data: Any, cells: int) -> Spooled:
        """Stores the data, and returns the function that gives it back."""
        self._room -= cells
        if self._room >= 0:
            return lambda: plain_data
        if self._file is None:
            self._file = self._cleanup.enter_context(scratch_file())
        file = self._file
        start = file.seek(0, os.SEEK_END)
        size = file.write(marshal.dumps(plain_data, 2))  # later versions spend time on shared references

        def fetch() -> Any:
            file.seek(start)
            return marshal.loads(file.read(size))

        return fetch
