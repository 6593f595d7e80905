"""From the rows of a file to applicants.

A chunk is read a column at a time. Whatever is unusual there sends its row to the binder, which alone words
warnings and faults.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, count, repeat
from math import inf
from typing import Any

import orjson
from msgspec import Struct, defstruct
from msgspec.json import encode

from app import importing
from app.core.learner import Progress
from app.core.memo import Memo
from app.core.serving.checking import InputWarning
from app.core.serving.inputs import InputField
from app.core.table import Value
from app.core.values import BadValueError, ColumnFormat, name_key
from app.errors import InvalidError, TooLargeError
from app.importing import BrokenRow, ColumnChunk
from app.services.audit_log import ids
from app.services.scoring.applicants import Applicants, are_plain_ids
from app.services.scoring.scorer import Scorer
from app.store.types import to_json

# A header is sent once and logged with every row, so a small file could fill the memory.
_MAX_HEADER_BYTES, _HEADER_BYTES_PER_CHUNK = 2**17, 2**23
_BLOCKS_PER_CHUNK = 4


def has_short_names(rows: importing.Rows) -> bool:
    """Whether the header, repeated for every row, is no more than one chunk may hold."""
    return rows.rows * _header_bytes(rows) <= _HEADER_BYTES_PER_CHUNK


def read(
    scorer: Scorer, rows: importing.Rows, id_column: str | None, for_the_log: bool, progress: Progress
) -> Iterator[Applicants]:
    reader, done = RowReader(scorer, rows.formats, id_column), 0
    # A chunk is stored as whole blocks of the log.
    blocks = _HEADER_BYTES_PER_CHUNK // (_header_bytes(rows) * ids.ROWS_PER_BLOCK)
    for chunk in rows.column_chunks(ids.ROWS_PER_BLOCK * min(max(blocks, 1), _BLOCKS_PER_CHUNK)):
        if id_column and not done:
            others = [name for each in chunk.irregular.values() if isinstance(each, dict) for name in each]
            if not reader.id_field([*chunk.names, *others]):
                raise InvalidError("unknown_column", f"id_column names `{id_column}`, which the file lacks.")
        yield reader.read_columns(chunk, done + 1, for_the_log)
        progress((done := done + chunk.size) / rows.rows)


class RowReader:
    """Binds flat records, each of which may hold its own application id."""

    def __init__(self, scorer: Scorer, formats: Mapping[str, ColumnFormat], id_column: str | None) -> None:
        usual = scorer.binder.formats
        own = {name: formats[name] for name in usual if formats.get(name, usual[name]) != usual[name]}
        self._formats = to_json(own) if own else None
        self._binder = scorer.binder_for(own, id_column)
        self._id_names = (
            [id_column] if id_column else ["application_id", scorer.profile.id_column or "application_id"]
        )

    def read(self, records: Sequence[dict[str, object] | BrokenRow], first_number: int) -> Applicants:
        applicants = Applicants(formats=self._formats)
        self._add(applicants, records, first_number)
        return applicants

    def read_columns(self, chunk: ColumnChunk, first_number: int, for_the_log: bool) -> Applicants:
        layout, cells = self._binder.layout(chunk.names), dict(zip(chunk.names, chunk.columns, strict=True))
        id_field = self.id_field(chunk.names)
        if layout.faults or not _is_text(chunk) or (id_field and not are_plain_ids(cells[id_field])):
            return self.read(chunk.records(), first_number)
        unusual = set(chunk.irregular)
        columns = [
            repeat(None, chunk.size) if name is None else self._column(at, cells[name], unusual)
            for at, name in enumerate(layout.names)
        ]
        rows: list[Any] = list(zip(*columns, strict=True))
        warnings: list[Any] = [layout.warnings] * chunk.size
        if self._binder.derives:
            warnings = list(map(list, warnings))
            rows = list(map(self._binder.complete, map(list, rows), warnings))
        whole = Applicants(
            list(range(first_number, first_number + chunk.size)),
            list(cells[id_field]) if id_field else [None] * chunk.size,
            rows,
            warnings,
            _as_json(chunk) if for_the_log else [b""] * chunk.size,
            formats=self._formats,
        )
        if not unusual:
            return whole
        applicants, start = Applicants(formats=self._formats), 0
        for at in sorted(unusual):
            applicants.extend(whole, slice(start, at))
            self._add(applicants, [chunk.record(at)], first_number + at)
            start = at + 1
        applicants.extend(whole, slice(start, None))
        return applicants

    def id_field(self, names: Sequence[str]) -> str | None:
        spelt = {name_key(name): name for name in names}
        return next((spelt[name_key(name)] for name in self._id_names if name_key(name) in spelt), None)

    def _add(
        self, applicants: Applicants, records: Sequence[dict[str, object] | BrokenRow], first_number: int
    ) -> None:
        names, id_field = None, None
        for number, record in enumerate(records, first_number):
            if isinstance(record, BrokenRow):
                applicants.fail(number, None, InvalidError("invalid_row", record.detail))
                continue
            if names != (names := tuple(record)):
                id_field = self.id_field(names)
            applicants.add_row(number, None if id_field is None else record[id_field], record, self._binder)

    def _column(self, at: int, cells: Sequence[str], unusual: set[int]) -> Sequence[Value]:
        """The values of one input field. Adds the positions of those that draw a warning or a fault."""
        field, check = self._binder.fields[at], self._binder.readers[at]
        if field.format.type == "number":
            values, errors = importing.read_column(cells, self._binder.formats[field.name])
            unusual.update(errors, _outside_range(values, field))
            return values
        doubted = set()

        def read_cell(cell: str) -> Value:
            warnings: list[InputWarning] = []
            with suppress(BadValueError):
                value = check(cell, warnings)
                if not warnings:
                    return value
            doubted.add(cell)
            return None

        values = Memo(read_cell).of_all(cells)
        if doubted:
            unusual.update(compress(count(), map(doubted.__contains__, cells)))
        return values


def _is_text(chunk: ColumnChunk) -> bool:
    """Other cells may nest, or pass for one another, as true does for 1."""
    return chunk.is_text or all(set(map(type, cells)) == {str} for cells in chunk.columns)


def _as_json(chunk: ColumnChunk) -> list[Any]:
    """Each row as an object. A struct is made and encoded in a third of the time that a dictionary takes."""
    struct = _struct_with(chunk.names)
    return list(map(encode, map(struct, *chunk.columns) if struct else chunk.records()))


@lru_cache(maxsize=16)
def _struct_with(names: tuple[str, ...]) -> type[Struct] | None:
    fields = {f"field_{at}": name for at, name in enumerate(names)}
    try:
        return defstruct("Record", list(fields), rename=fields, gc=False) if names else None
    except ValueError:  # a name that JSON has to escape
        return None


def _outside_range(values: Sequence[Any], field: InputField) -> list[int]:
    """The positions of the numbers and blanks that training did not see."""
    if not (feature := field.seen):
        return []
    # Nearly all are within the range, and need no call of `covers`.
    low, high = (inf, -inf) if feature.low is None or feature.high is None else (feature.low, feature.high)
    beyond = {value for value in values if value is None or value < low or value > high}
    odd = {value for value in beyond if not (feature.blanks if value is None else feature.covers(value))}
    return list(compress(count(), map(odd.__contains__, values))) if odd else []


def _header_bytes(rows: importing.Rows) -> int:
    if (size := len(orjson.dumps(list(rows.names)))) > _MAX_HEADER_BYTES:
        raise TooLargeError(
            "names_too_long", f"The columns' names pass {_MAX_HEADER_BYTES:,} bytes together. Shorten them."
        )
    return size
