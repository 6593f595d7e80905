"""A file's records as they were sent, for a caller that judges each by itself, as batch scoring does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from app.core.garbage_collection import garbage_collection_paused
from app.core.values import ColumnFormat, name_key
from app.core.values.dates import from_1904
from app.importing.blocks import JsonBlock, RecordBlock, TableBlock
from app.importing.chunks import ColumnChunk, RawRecord, json_chunks, table_chunks
from app.importing.columns.clues import FIND_CLUES, FormatClues
from app.importing.columns.conventions import CONVENTION, later_formats
from app.importing.columns.scale import refuse_fractions
from app.importing.formats.archives import unpacked
from app.importing.formats.json_source import JsonSource
from app.importing.notes import Notes, Skipped
from app.importing.opening import open_source
from app.importing.options import Limits, ReadOptions
from app.importing.source import Source, nested_value
from app.importing.spool import Spool, Spooled


@dataclass(frozen=True)
class Rows:
    """An open batch. `formats` are the known ones, changed where this file is written in another way."""

    formats: dict[str, ColumnFormat]
    rows: int
    skipped: list[Skipped]
    # The header, or the first JSON record's keys.
    names: Sequence[str]
    _source: Source
    _blocks: list[Spooled]
    _left_out: Collection[str]

    def column_chunks(self, size: int) -> Iterator[ColumnChunk]:
        """All the rows in order, `size` at a time, or fewer where they pass about 2 MB."""
        blocks = (fetch() for fetch in self._blocks)
        if isinstance(self._source, JsonSource):
            return json_chunks(blocks, size)
        return table_chunks(blocks, size, self._left_out, self._source)

    def chunks(self, size: int) -> Iterator[list[RawRecord]]:
        """The same, with a dictionary for each row."""
        return map(ColumnChunk.records, self.column_chunks(size))


@contextmanager
def read_rows(
    file: IO[bytes], options: ReadOptions, limits: Limits, *, known: Mapping[str, ColumnFormat]
) -> Iterator[Rows]:
    """Opens a batch, and refuses only a file that cannot be read at all.

    The whole file is parsed first, since its last row may settle the decimal mark of its first.
    """
    with ExitStack() as cleanup:
        notes, spool = Notes(), Spool(cleanup)
        content, _ = unpacked(file, limits, cleanup)
        source = open_source(content, options, limits, known, notes, cleanup)
        # The columns that can be written in more than one way.
        written = {name_key(name): name for name, format in known.items() if format.type in CONVENTION}
        blocks: list[Spooled] = []
        names: Sequence[str] = ()
        rows, differs = 0, False
        with garbage_collection_paused():
            for block in source.blocks():
                if source.counts_days_from_1904 and isinstance(block, TableBlock):
                    _shift_dates(block, known)
                blocks.append(block.spooled(spool))
                names = names if rows else _first_names(block)
                rows += len(block.lines)
                differs = differs or any(
                    _may_differ(cells, known[name], source) for name, cells in _columns(block, written)
                )
        if rows == 1 and isinstance(source, JsonSource) and not source.is_array:
            _refuse_nested_table(blocks[0]().records[0], known)
        clues = _clues((fetch() for fetch in blocks), written, known) if differs else {}
        formats = later_formats(known, clues, options, source.decimal)
        percentages = {name_key(name): name for name, format in known.items() if format.above_one}
        if percentages and blocks and not isinstance(source, JsonSource):  # a JSON number is as it is meant
            for name, cells in _columns(blocks[0](), percentages):
                refuse_fractions(name, cells, formats[name])
        yield Rows(formats, rows, notes.skipped, names, source, blocks, set(source.unnamed) - known.keys())


def _shift_dates(block: TableBlock, known: Mapping[str, ColumnFormat]) -> None:
    dates = {name_key(name) for name, format in known.items() if format.type == "date"}
    for name, cells in block.columns.items():
        if name_key(name) in dates:
            block.columns[name] = list(map(from_1904, cells))


def _refuse_nested_table(record: Mapping[str, object], known: Collection[str]) -> None:
    """Refuses a lone object that wraps the records, as pandas and many APIs write them."""
    nested = [name for name, value in record.items() if isinstance(value, list | dict)]
    flat = {name_key(name) for name in record.keys() - nested}
    if nested and (flat.isdisjoint(map(name_key, known)) if known else len(flat) < 2):
        raise nested_value("record 1", nested[0])


def _first_names(block: RecordBlock) -> Sequence[str]:
    return list(block.records[0]) if isinstance(block, JsonBlock) else block.names()


def _columns(block: RecordBlock, written: Mapping[str, str]) -> Iterator[tuple[str, Sequence[Any]]]:
    # The first JSON record nearly always has every key, and gathering them from all records takes time.
    spellings = _first_names(block)
    if not written.keys() <= set(map(name_key, spellings)):
        spellings = block.names()
    for spelling in spellings:
        if name := written.get(name_key(spelling)):
            yield name, block.cells(spelling)


def _may_differ(cells: Sequence[Any], format: ColumnFormat, source: Source) -> bool:
    """A quick look that spares the usual batch, written as the training file was, all further study."""
    if type(cells[0]) is not str:
        with suppress(TypeError):
            sum(cells)  # the quickest proof that all are numbers
            return False
    try:
        text = "".join(cells)
    except TypeError:
        text = "".join(_texts(cells))
    if format.type == "date" or not format.decimal == source.decimal == ".":
        return bool(text)
    return "," in text or "N" in text or "n" in text  # the other mark, or NaN


def _clues(
    blocks: Iterable[RecordBlock], written: Mapping[str, str], known: Mapping[str, ColumnFormat]
) -> dict[str, FormatClues]:
    clues: dict[str, FormatClues] = defaultdict(FormatClues)
    for block in blocks:
        for name, cells in _columns(block, written):
            if block.broken:
                cells = [cell for position, cell in enumerate(cells) if position not in block.broken]
            found = FIND_CLUES[known[name].type](set(_texts(cells)))
            if isinstance(block, JsonBlock):
                found.exported_missing.clear()  # JSON has null, so there NaN is a failed calculation
            clues[name].add(found)
    return dict(clues)


def _texts(cells: Sequence[Any]) -> list[str]:
    return [cell for cell in cells if type(cell) is str]
