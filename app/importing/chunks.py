"""A batch's rows in chunks of the size that the caller asks for, with their cells by column."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import Any, TypeVar

from app.importing.blocks import CHARACTERS_PER_BLOCK, JsonBlock, TableBlock
from app.importing.source import Source

B = TypeVar("B", TableBlock, JsonBlock)


@dataclass(frozen=True)
class BrokenRow:
    """Stands in the place of a row that cannot be read as a whole."""

    detail: str


RawRecord = dict[str, object] | BrokenRow


@dataclass(frozen=True)
class ColumnChunk:
    """`size` consecutive rows. `columns` has the cells as they were sent, for each of `names`.

    `irregular` has, by position, the rows that do not fit the names: broken ones, and JSON records with
    other keys. Their cells in `columns` mean nothing. `is_text` promises that every cell is a text.
    """

    size: int
    names: tuple[str, ...]
    columns: list[Sequence[Any]]
    irregular: dict[int, RawRecord]
    is_text: bool = False

    def record(self, position: int) -> RawRecord:
        if position in self.irregular:
            return self.irregular[position]
        return {name: cells[position] for name, cells in zip(self.names, self.columns, strict=True)}

    def records(self) -> list[RawRecord]:
        rows = zip(*self.columns, strict=True) if self.columns else repeat((), self.size)
        records: list[RawRecord] = list(map(dict, map(zip, repeat(self.names), rows)))
        for position, record in self.irregular.items():
            records[position] = record
        return records


def table_chunks(
    blocks: Iterable[TableBlock], size: int, left_out: Collection[str], source: Source
) -> Iterator[ColumnChunk]:
    """`left_out` names the columns to drop. A short record is broken, unless that is the file's habit."""
    for parts in _parts_of_chunks(blocks, size):
        names = tuple(name for name in parts[0][0].columns if name not in left_out)
        columns: list[Any] = [[] for _ in names]
        irregular: dict[int, RawRecord] = {}
        count = 0
        for block, start, stop in parts:
            for name, cells in zip(names, columns, strict=True):
                cells += block.columns[name][start:stop]
            faults = block.broken if source.omits_trailing_blanks else block.broken | block.short
            for position in filter(faults.__contains__, range(start, stop) if faults else ()):
                irregular[count + position - start] = BrokenRow(faults[position])
            count += stop - start
        yield ColumnChunk(count, names, columns, irregular, source.is_text)


def json_chunks(blocks: Iterable[JsonBlock], size: int) -> Iterator[ColumnChunk]:
    """A chunk's names are the keys that most of its records have."""
    for parts in _parts_of_chunks(blocks, size):
        records: list[Any] = [
            BrokenRow(block.broken[position]) if position in block.broken else block.records[position]
            for block, start, stop in parts
            for position in range(start, stop)
        ]
        keys = [tuple(record) if isinstance(record, dict) else None for record in records]
        names = Counter(keys).most_common(1)[0][0] or ()
        irregular = {at: records[at] for at, own in enumerate(keys) if own != names}
        blank = [None] * len(names)
        rows = (blank if at in irregular else record.values() for at, record in enumerate(records))
        yield ColumnChunk(len(records), names, list(zip(*rows, strict=True)), irregular)


def _parts_of_chunks(blocks: Iterable[B], size: int) -> Iterator[list[tuple[B, int, int]]]:
    """For each chunk, the blocks that it takes rows from, with the start and stop in each."""
    parts: list[tuple[B, int, int]] = []
    rows = characters = 0
    block: B
    for block in blocks:
        offsets, start = [0, *accumulate(block.lengths)], 0
        while start < len(block.lines):
            full_at = bisect_left(offsets, offsets[start] + CHARACTERS_PER_BLOCK - characters)
            stop = min(start + size - rows, full_at, len(block.lines))
            parts.append((block, start, stop))
            rows, characters, start = rows + stop - start, characters + offsets[stop] - offsets[start], stop
            if rows == size or characters >= CHARACTERS_PER_BLOCK:
                yield parts
                parts, rows, characters = [], 0, 0
    if parts:
        yield parts
