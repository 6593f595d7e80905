"""A file as a typed table, checked in full before any of it is handed on."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

from app.core.chunks import in_chunks
from app.core.garbage_collection import garbage_collection_paused
from app.core.table import ColumnType, Value
from app.core.values import ColumnFormat, as_text
from app.core.values.dates import from_1904
from app.core.values.flags import flag_spellings
from app.importing.columns.clues import FormatClues
from app.importing.columns.conventions import later_formats, new_formats
from app.importing.columns.conversion import ColumnCells, read_ids, read_values
from app.importing.columns.distinct import DistinctCells
from app.importing.columns.inference import infer_type
from app.importing.columns.raw import RawTable
from app.importing.columns.scale import refuse_fractions, with_scale
from app.importing.columns.selection import column_named, in_known_order, kept_columns
from app.importing.columns.summary import ColumnInfo, ValueCounts, count_values, describe
from app.importing.formats.archives import unpacked
from app.importing.notes import FileWarning, Notes, Skipped
from app.importing.opening import open_source
from app.importing.options import Limits, ReadOptions
from app.importing.source import Cell
from app.importing.spool import Spool, Spooled

_CELLS_PER_BLOCK = 200_000


@dataclass(frozen=True)
class TypedTable:
    """A file that was read whole: its columns' descriptions, and their values in temporary storage."""

    columns: list[ColumnInfo]
    rows: int
    id_column: str | None
    skipped: list[Skipped]
    warnings: list[FileWarning]
    _pieces: list[list[Spooled]]
    _counts: list[Spooled]

    def value_counts(self) -> Iterator[ValueCounts]:
        return (ValueCounts(*fetch()) for fetch in self._counts)

    def chunks(self, size: int) -> Iterator[list[Sequence[Value]]]:
        blocks = zip(*self._pieces, strict=True)
        rows = (zip(*(fetch() for fetch in block), strict=True) for block in blocks)
        return in_chunks(chain.from_iterable(rows), size)


@contextmanager
def read_dataset(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    *,
    id_column: str | None = None,
    known: Mapping[str, ColumnFormat] | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Iterator[TypedTable]:
    """Reads a file whole. With `known`, it must have just those columns, and gets their order and formats."""
    with ExitStack() as cleanup:
        yield _read(file, options, limits, id_column, known, progress, cleanup)


@garbage_collection_paused()
def _read(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    id_column: str | None,
    known: Mapping[str, ColumnFormat] | None,
    progress: Callable[[float], None],
    cleanup: ExitStack,
) -> TypedTable:
    notes, spool = Notes(), Spool(cleanup)
    content, size = unpacked(file, limits, cleanup)
    expected = [*(known or ()), *([id_column] if id_column else ())]
    source = open_source(content, options, limits, expected, notes, cleanup)
    table = RawTable(source, limits, spool, lambda: progress(0.4 * content.tell() / size))
    columns = kept_columns(table, source, expected, notes)
    if known is not None:
        columns = in_known_order(columns, known)
    id_name = column_named(columns, id_column, "id_column") if id_column else None
    if known is None:
        types = {column_named(columns, name, "type"): given for name, given in options.types.items()}
    else:
        types = {name: format.type for name, format in known.items()}
    if id_name:
        types[id_name] = "text"

    formats, clues = {}, {}
    for name, column in columns.items():
        missing = options.missing + (known[name].missing if known else ())
        formats[name], clues[name] = _inspect(name, table.cells(column), types.get(name), missing, notes)
        progress(0.4 + 0.25 * len(formats) / len(columns))
    settle = new_formats if known is None else later_formats
    formats = settle(known or formats, clues, options, source.decimal)

    infos, pieces, counted = [], [], []
    step = max(_CELLS_PER_BLOCK // len(columns), 1)
    for name, column in columns.items():
        cells = ColumnCells(name, table.cells(column), table.where)
        if formats[name].type == "date" and source.counts_days_from_1904:
            cells = replace(cells, cells=list(map(from_1904, cells.cells)))
        refuse_fractions(name, cells.cells, formats[name])
        if name == id_name:
            format, values = ColumnFormat("text"), read_ids(cells)
        else:
            format, values = read_values(cells, formats[name], clues[name], options, name in types)
        counts = count_values(format.type, values)
        infos.append(
            describe(name, known[name], counts)
            if known
            else with_scale(describe(name, format, counts), values)
        )
        counted.append(spool.put(tuple(counts), len(counts.keys)))
        pieces.append([spool.put(values[at : at + step], step) for at in range(0, len(values), step)])
        del cells, values, counts
        progress(0.65 + 0.35 * len(infos) / len(columns))
    return TypedTable(infos, len(table.lines), id_name, notes.skipped, notes.warnings, pieces, counted)


def _inspect(
    name: str, cells: list[Cell], given: ColumnType | None, missing: Collection[str], notes: Notes
) -> tuple[ColumnFormat, FormatClues]:
    """A column's type, and what its cells show about how it is written."""
    if given == "text":
        return ColumnFormat(given), FormatClues()
    distinct = DistinctCells(cells, missing)
    column_type, clues = (given, distinct.clues(given)) if given else infer_type(name, distinct, notes)
    if column_type == "category":
        return ColumnFormat(
            column_type, flag=flag_spellings(filter(None, map(as_text, distinct.cells)))
        ), clues
    clues.strays.clear()  # they are refused, by line, when the column is read
    return ColumnFormat(column_type), clues
