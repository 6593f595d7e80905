"""Records as they were sent, for a caller that judges each by itself."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from app.core.chunks import in_chunks
from app.core.garbage_collection import garbage_collection_paused
from app.core.values import ColumnFormat, fold
from app.importing.columns.clues import FIND_CLUES, FormatClues
from app.importing.columns.conventions import CONVENTION, later_formats
from app.importing.formats.json_source import JsonSource
from app.importing.notes import Notes, Skipped
from app.importing.opening import open_source, unpacked
from app.importing.options import Limits, ReadOptions
from app.importing.source import RecordBlock, Source
from app.importing.spool import Spool, Spooled


@dataclass(frozen=True)
class BrokenRow:
    """Stands in the place of a row that cannot be read as a whole."""

    detail: str


RawRecord = dict[str, object] | BrokenRow


@dataclass(frozen=True)
class Rows:
    formats: dict[str, ColumnFormat]
    rows: int
    skipped: list[Skipped]
    _source: Source
    _blocks: list[Spooled]

    @property
    def names(self) -> Sequence[str]:
        """The header, or the first JSON record's keys."""
        return _first_names(self._source, RecordBlock(*self._blocks[0]())) if self._blocks else []

    def chunks(self, size: int) -> Iterator[list[RawRecord]]:
        return in_chunks(chain.from_iterable(map(self._records, self._blocks)), size)

    def _records(self, fetch: Spooled) -> list[RawRecord]:
        block = RecordBlock(*fetch())
        records: list[RawRecord] = list(self._source.dicts(block))
        faults = block.broken if self._source.omits_trailing_blanks else block.broken | block.short
        for position, detail in faults.items():
            records[position] = BrokenRow(detail)
        return records


@contextmanager
def read_rows(
    file: IO[bytes], options: ReadOptions, limits: Limits, *, known: Mapping[str, ColumnFormat]
) -> Iterator[Rows]:
    """Refuses only a file that cannot be read at all. Its cells are for `cell_reader(formats[name])`."""
    with ExitStack() as cleanup:
        notes, spool = Notes(), Spool(cleanup)
        content, _ = unpacked(file, limits, cleanup)
        source = open_source(content, options, limits, known, notes, cleanup)
        written = {fold(name): name for name, format in known.items() if format.type in CONVENTION}
        blocks, rows, differs = [], 0, False
        with garbage_collection_paused():
            for block in source.blocks():
                blocks.append(spool.put(tuple(block), block.cell_count))
                rows += len(block.records)
                differs = differs or any(
                    _may_differ(cells, known[name], source)
                    for name, cells in _columns(source, block, written)
                )
        clues = _clues(source, blocks, written, known) if differs else {}
        yield Rows(later_formats(known, clues, options, source.decimal), rows, notes.skipped, source, blocks)


def _first_names(source: Source, block: RecordBlock) -> Sequence[str]:
    return source.names(block._replace(records=block.records[:1]))


def _columns(
    source: Source, block: RecordBlock, written: Mapping[str, str]
) -> Iterator[tuple[str, list[Any]]]:
    # The first JSON record nearly always has every key, and gathering them from all records takes time.
    spellings = _first_names(source, block)
    if not written.keys() <= set(map(fold, spellings)):
        spellings = source.names(block)
    for spelling in spellings:
        if name := written.get(fold(spelling)):
            yield name, source.cells(block, spelling)


def _may_differ(cells: list[Any], format: ColumnFormat, source: Source) -> bool:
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
    source: Source, blocks: list[Spooled], written: Mapping[str, str], known: Mapping[str, ColumnFormat]
) -> dict[str, FormatClues]:
    clues: dict[str, FormatClues] = defaultdict(FormatClues)
    for fetch in blocks:
        block = RecordBlock(*fetch())
        for name, cells in _columns(source, block, written):
            for position in block.broken:
                cells[position] = None
            found = FIND_CLUES[known[name].type](set(_texts(cells)))
            if isinstance(source, JsonSource):
                found.exported_missing.clear()  # JSON has null, so there NaN is a failed calculation
            clues[name].add(found)
    return dict(clues)


def _texts(cells: list[Any]) -> list[str]:
    return [cell for cell in cells if type(cell) is str]
