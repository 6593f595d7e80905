"""The stored form of the log. A block is one table row: up to 250 predictions that were scored together."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, repeat
from typing import NamedTuple

import orjson
import zstandard
from msgspec import DecodeError, Raw
from msgspec.json import Decoder, encode
from sqlalchemy import Connection, Text, func, select

from app.core.decision.policy import Decision
from app.core.values import ColumnFormat
from app.schemas.answers import Answer
from app.services.audit_log import damage, ids
from app.store.bulk import insert_values
from app.store.tables import alias_changes, log_blocks
from app.store.types import from_micros

# Reading one prediction unpacks its whole block, so a block takes no more applicants once it has this much.
BYTES_PER_BLOCK = 2**19

_ITEMS = Decoder(list[Raw])
_ANSWER = Decoder(Answer)


class Origin(NamedTuple):
    """Who scored a block's predictions, and with what."""

    version_id: int
    alias_change_id: int | None
    caller: str
    formats: str | None


class NewBlock(NamedTuple):
    """A block that is yet to be stored. From `rows` on, each is a JSON array with an item a prediction."""

    id: str
    version_id: int
    alias_change_id: int | None
    caller: str
    formats: str | None
    rows: str
    application_ids: str
    decisions: str
    traces: str
    applicants: bytes
    answers: bytes

    def without(self, rows: Collection[int]) -> "NewBlock":
        kept = [at for at, row in enumerate(orjson.loads(self.rows)) if row not in rows]
        arrays = [
            as_array([items[at] for at in kept]) for items in [_ITEMS.decode(each) for each in self[5:]]
        ]
        return NewBlock._make([*self[:5], *(each.decode() for each in arrays[:-2]), *arrays[-2:]])


class Header(NamedTuple):
    """A stored block but for its applicants and answers. `checksum` covers the fields before it."""

    id: str
    version_id: int
    alias_change_id: int | None
    caller: str
    formats: str | None
    rows: str
    application_ids: str
    decisions: str
    traces: str
    erasures: str | None
    checksum: int

    @property
    def is_sound(self) -> bool:
        return damage.checksum(self[:-1]) == self.checksum


class StoredBlock(NamedTuple):
    """A row of `log_blocks`: its `Header`, two compressed arrays, and the alias that it was scored by."""

    id: str
    version_id: int
    alias_change_id: int | None
    caller: str
    formats: str | None
    rows: str
    application_ids: str
    decisions: str
    traces: str
    erasures: str | None
    checksum: int
    applicants: bytes
    answers: bytes
    alias: str | None

    @property
    def header(self) -> Header:
        return Header._make(self[: len(Header._fields)])


HEADERS = select(
    *(
        damage.readable(column) if isinstance(column.type, Text) else column
        for column in log_blocks.c[Header._fields]
    )
)
BLOCKS = HEADERS.add_columns(*log_blocks.c["applicants", "answers"], alias_changes.c.alias).outerjoin_from(
    log_blocks, alias_changes, alias_changes.c.id == log_blocks.c.alias_change_id
)
# Each block's id and compressed bytes.
SIZES = select(
    damage.readable(log_blocks.c.id), func.length(log_blocks.c.applicants) + func.length(log_blocks.c.answers)
)


@dataclass(slots=True)
class Entry:
    """One logged prediction."""

    block: StoredBlock
    id: str
    row: int
    application_id: str | None
    decision: Decision | None
    trace: str
    # Both as JSON.
    applicant: bytes
    answer: bytes
    erased_at: datetime | None = None

    def read_answer(self) -> Answer:
        return _ANSWER.decode(self.answer)


class _Compressor(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress


_compressor = _Compressor()


def pack(
    origin: Origin,
    prefix: str,
    rows: Sequence[int],
    applicants: Sequence[bytes | Raw],
    answers: Sequence[Answer],
    traces: Sequence[str],
) -> list[NewBlock]:
    """The same predictions always make the same blocks, so a retry meets those of its first attempt."""
    application_ids, decisions = (
        [each.application_id for each in answers],
        [each.decision for each in answers],
    )
    return [
        NewBlock(
            ids.template(prefix) % rows[part.start],
            *origin,
            encode(rows[part]).decode(),
            encode(application_ids[part]).decode(),
            encode(decisions[part]).decode(),
            encode(traces[part]).decode(),
            as_array(applicants[part]),
            encode(answers[part]),
        )
        for part in _parts(rows, applicants)
    ]


def _parts(rows: Sequence[int], applicants: Sequence[bytes | Raw]) -> Iterator[slice]:
    offsets, start = list(accumulate(map(len, applicants), initial=0)), 0
    while start < len(rows):
        by_rows = bisect_left(rows, ids.first_row(rows[start]) + ids.ROWS_PER_BLOCK)
        by_bytes = bisect_right(offsets, offsets[start] + BYTES_PER_BLOCK)
        yield slice(start, start := min(by_rows, by_bytes))


def insert(connection: Connection, new: Sequence[NewBlock], if_absent: bool) -> None:
    compress = _compressor.compress
    # One order in every process, so that they cannot deadlock.
    rows = [
        (*block[:-2], *map(compress, block[-2:]), damage.checksum((*block[:-2], None)))
        for block in sorted(new)
    ]
    ending = "ON CONFLICT (id) DO NOTHING" if if_absent else ""
    insert_values(connection, log_blocks, (*NewBlock._fields, "checksum"), rows, ending)


def unpack(block: StoredBlock, damaged: damage.Damaged = None) -> list[Entry]:
    """The block's predictions, or none if it is damaged."""
    applicants, answers = read_array(block.applicants), read_array(block.answers)
    if not (applicants and answers and block.header.is_sound):
        damage.note(block.id, damaged)
        return []
    rows = orjson.loads(block.rows)
    entries = list(
        map(
            Entry,
            repeat(block),
            ids.for_rows(ids.prefix_of(block.id), rows),
            rows,
            *map(orjson.loads, (block.application_ids, block.decisions, block.traces)),
            map(bytes, applicants),
            map(bytes, answers),
        )
    )
    for place, micros in orjson.loads(block.erasures or "[]"):
        entries[place].erased_at = from_micros(micros)
    return entries


def read_formats(stored: str | None) -> dict[str, ColumnFormat]:
    """The formats of a block's applicants, where they differ from training's."""
    return {name: ColumnFormat(**format) for name, format in orjson.loads(stored or "{}").items()}


def read_array(compressed: bytes) -> list[Raw]:
    """The items of a compressed array, or none if it is damaged."""
    try:
        return _ITEMS.decode(zstandard.decompress(compressed))
    except (zstandard.ZstdError, DecodeError, MemoryError, OverflowError, TypeError):
        return []


def compress_array(items: Sequence[bytes]) -> bytes:
    return _compressor.compress(as_array(items))


def as_array(items: Sequence[bytes | Raw]) -> bytes:
    return b"[%b]" % b",".join(items)
