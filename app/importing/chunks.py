"""A batch's rows in chunks of the size that the caller asks for, with their cells by column."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

from app.core.chunks import in_chunks
from app.importing.blocks import JsonBlock, TableBlock


@dataclass(frozen=True)
class BrokenRow:
    """Stands in the place of a row that cannot be read as a whole."""

    detail: str


RawRecord = dict[str, object] | BrokenRow


@dataclass(frozen=True)
class ColumnChunk:
    """`size` consecutive rows. `columns` has the cells as they were sent, for each of `names`.

    `irregular` has, by position, the rows that do not fit the names: broken ones, and JSON records with
    other keys. Their cells in `columns` mean nothing.
    """

    size: int
    names: tuple[str, ...]
    columns: list[Sequence[Any]]
    irregular: dict[int, RawRecord]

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
    blocks: Iterable[TableBlock], size: int, left_out: Collection[str], accepts_short: bool
) -> Iterator[ColumnChunk]:
    """`left_out` names the columns to drop. A short record is a broken one unless `accepts_short`."""
    rest = None
    for block in blocks:
        names = tuple(name for name in block.columns if name not in left_out)
        faults = block.broken if accepts_short else block.broken | block.short
        irregular: dict[int, RawRecord] = {at: BrokenRow(detail) for at, detail in faults.items()}
        whole = ColumnChunk(len(block.lines), names, list(map(block.cells, names)), irregular)
        start = 0
        while start < whole.size:
            chunk = _slice(whole, start, start + size - (rest.size if rest else 0))
            start += chunk.size
            rest = _joined(rest, chunk) if rest else chunk
            if rest.size == size:
                yield rest
                rest = None
    if rest:
        yield rest


def json_chunks(blocks: Iterable[JsonBlock], size: int) -> Iterator[ColumnChunk]:
    """A chunk's names are the keys that most of its records have."""
    for records in in_chunks(chain.from_iterable(map(_json_records, blocks)), size):
        keys = [tuple(record) if isinstance(record, dict) else None for record in records]
        names = Counter(keys).most_common(1)[0][0] or ()
        irregular = {at: records[at] for at, own in enumerate(keys) if own != names}
        blank = [None] * len(names)
        rows = (blank if at in irregular else record.values() for at, record in enumerate(records))
        yield ColumnChunk(len(records), names, list(zip(*rows, strict=True)), irregular)


def _json_records(block: JsonBlock) -> list[Any]:
    records: list[RawRecord] = list(block.records)
    for position, detail in block.broken.items():
        records[position] = BrokenRow(detail)
    return records


def _slice(chunk: ColumnChunk, start: int, stop: int) -> ColumnChunk:
    positions = range(start, min(stop, chunk.size))
    irregular = {at - start: chunk.irregular[at] for at in filter(chunk.irregular.__contains__, positions)}
    return ColumnChunk(len(positions), chunk.names, [cells[start:stop] for cells in chunk.columns], irregular)


def _joined(first: ColumnChunk, second: ColumnChunk) -> ColumnChunk:
    columns = zip(first.columns, second.columns, strict=True)
    irregular = first.irregular | {first.size + at: row for at, row in second.irregular.items()}
    return ColumnChunk(first.size + second.size, first.names, [[*a, *b] for a, b in columns], irregular)
