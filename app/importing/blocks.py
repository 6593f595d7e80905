"""A file's records, some thousands at a time: by column from a table, and as objects from JSON."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

from app.importing.spool import BYTES_PER_CELL, Spool

# Long rows make a block shorter: it ends with the row, or the run of rows, that brings it to this length.
CHARACTERS_PER_BLOCK = 2**21


@dataclass(frozen=True)
class TableBlock:
    """Consecutive records of a table. Each has its line or row in `lines`, and its characters in `lengths`.

    `broken` and `short` say, by position, what is wrong with a record as a whole. If `is_joined`, an item of
    a column may be several cells with the spool's separator between them. They come back from it one by one.
    """

    lines: Sequence[int]
    lengths: Sequence[int]
    broken: dict[int, str]
    short: dict[int, str]
    columns: dict[str, Sequence[Any]]
    is_joined: bool = False

    def names(self) -> Sequence[str]:
        return list(self.columns)

    def cells(self, name: str) -> Sequence[Any]:
        return self.columns[name]

    def spooled(self, spool: Spool) -> Callable[[], "TableBlock"]:
        """The function that gives the block back."""
        size = len(self.lines) * len(self.columns) + sum(self.lengths) // BYTES_PER_CELL
        if spool.has_room(size) and not self.is_joined:
            return spool.put(self, size)
        head = spool.put((self.lines, self.lengths, self.broken, self.short), len(self.lines))
        columns = {name: spool.put_cells(cells) for name, cells in self.columns.items()}

        def fetch() -> TableBlock:
            lines, lengths, broken, short = head()
            return TableBlock(lines, lengths, broken, short, {name: get() for name, get in columns.items()})

        return fetch


@dataclass(frozen=True)
class JsonBlock:
    """The same for JSON, where each record has its own names. A broken record is an empty object."""

    lines: Sequence[int]
    lengths: Sequence[int]
    broken: dict[int, str]
    short: dict[int, str]
    records: list[dict[str, object]]

    def names(self) -> Sequence[str]:
        first = self.records[0]
        if len(set(first).union(*self.records)) == len(first):
            return list(first)
        return list(dict.fromkeys(chain.from_iterable(self.records)))

    def cells(self, name: str) -> Sequence[Any]:
        return list(map(dict.get, self.records, repeat(name)))

    def spooled(self, spool: Spool) -> Callable[[], "JsonBlock"]:
        size = sum(map(len, self.records)) + len(self.records) + sum(self.lengths) // BYTES_PER_CELL
        fetch = spool.put((self.lines, self.lengths, self.broken, self.short, self.records), size)
        return lambda: JsonBlock(*fetch())


RecordBlock = TableBlock | JsonBlock
