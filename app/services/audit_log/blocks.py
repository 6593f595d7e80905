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
from msgspec import Raw
from msgspec.json import Decoder, encode
from sqlalchemy import Connection, update

from app.core.decision.policy import Decision
from app.core.values import ColumnFormat
from app.schemas.answers import Answer, tombstone
from app.services.audit_log import ids
from app.store.bulk import insert_values
from app.store.tables import log_blocks
from app.store.types import from_micros, now, to_json, to_micros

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


class StoredBlock(NamedTuple):
    """A row of `log_blocks`, with the alias that it was scored by. The last two arrays are compressed."""

    id: str
    version_id: int
    alias_change_id: int | None
    alias: str | None
    caller: str
    formats: str | None
    erasures: list[list[int]] | None
    rows: str
    application_ids: str
    decisions: str
    traces: str
    applicants: bytes
    answers: bytes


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
    rows = [(*block[:-2], compress(block.applicants), compress(block.answers)) for block in sorted(new)]
    ending = "ON CONFLICT (id) DO NOTHING" if if_absent else ""
    insert_values(connection, log_blocks, NewBlock._fields, rows, ending)


def unpack(block: StoredBlock) -> list[Entry]:
    rows = orjson.loads(block.rows)
    entries = list(
        map(
            Entry,
            repeat(block),
            ids.for_rows(ids.prefix_of(block.id), rows),
            rows,
            *map(orjson.loads, (block.application_ids, block.decisions, block.traces)),
            *(
                map(bytes, _ITEMS.decode(zstandard.decompress(each)))
                for each in (block.applicants, block.answers)
            ),
        )
    )
    for place, micros in block.erasures or ():
        entries[place].erased_at = from_micros(micros)
    return entries


def leave_tombstones(connection: Connection, block: StoredBlock, erased_ids: Collection[str]) -> None:
    entries, moment = unpack(block), now()
    for entry in (entry for entry in entries if entry.id in erased_ids):
        entry.application_id, entry.trace, entry.applicant, entry.erased_at = None, "", b"null", moment
        entry.answer = encode(tombstone(entry.read_answer()))
    connection.execute(
        update(log_blocks)
        .filter_by(id=block.id)
        .values(
            application_ids=to_json([entry.application_id for entry in entries]),
            traces=to_json([entry.trace for entry in entries]),
            applicants=_compressor.compress(as_array([entry.applicant for entry in entries])),
            answers=_compressor.compress(as_array([entry.answer for entry in entries])),
            erasures=[(at, to_micros(each.erased_at)) for at, each in enumerate(entries) if each.erased_at],
        )
    )


def read_formats(stored: str | None) -> dict[str, ColumnFormat]:
    """The formats of a block's applicants, where they differ from training's."""
    return {name: ColumnFormat(**format) for name, format in orjson.loads(stored or "{}").items()}


def as_array(items: Sequence[bytes | Raw]) -> bytes:
    return b"[%b]" % b",".join(items)
