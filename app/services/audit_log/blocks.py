"""The stored form of the log: the predictions that were scored together, up to 250 in one table row."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat
from typing import Any, NamedTuple

import orjson
import zstandard
from msgspec import Raw
from msgspec.json import Decoder, encode
from sqlalchemy import Connection, Row, update

from app.core.decision.policy import Decision
from app.services.audit_log import ids
from app.store.bulk import insert_values
from app.store.database import Database
from app.store.tables import log_blocks
from app.store.types import from_micros, now, to_json, to_micros

BlockRow = Row[*tuple[Any, ...]]

_ITEMS = Decoder(list[Raw])
_NOTHING_PERSONAL: dict[str, object] = {"application_id": None, "reasons": [], "warnings": []}


class NewBlock(NamedTuple):
    """From `rows` on, each is a JSON array with an item for each prediction."""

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


@dataclass(slots=True)
class Entry:
    """One logged prediction. Its applicant and answer are JSON."""

    block: BlockRow
    id: str
    row: int
    application_id: str | None
    decision: Decision | None
    trace: str
    applicant: bytes
    answer: bytes
    erased_at: datetime | None = None


class _Compressor(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress


_compressor = _Compressor()


def insert(database: Database, connection: Connection, groups: list[list[NewBlock]]) -> list[None]:
    return _insert(connection, groups, "")


def insert_if_new(database: Database, connection: Connection, groups: list[list[NewBlock]]) -> list[None]:
    """A retry with an Idempotency-Key meets its own blocks, and leaves them as they are."""
    return _insert(connection, groups, "ON CONFLICT (id) DO NOTHING")


def _insert(connection: Connection, groups: list[list[NewBlock]], on_conflict: str) -> list[None]:
    compress = _compressor.compress
    rows = [
        (*block[:-2], compress(block.applicants), compress(block.answers))
        for group in groups
        for block in group
    ]
    # One order in every process, so that they cannot deadlock.
    rows.sort(key=lambda row: str(row[0]))
    insert_values(connection, log_blocks, NewBlock._fields, rows, on_conflict)
    return [None] * len(groups)


def unpack(block: BlockRow) -> list[Entry]:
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


def leave_tombstones(connection: Connection, block: BlockRow, erased_ids: Collection[str]) -> None:
    entries, moment = unpack(block), now()
    for entry in (entry for entry in entries if entry.id in erased_ids):
        entry.application_id, entry.trace, entry.applicant, entry.erased_at = None, "", b"null", moment
        entry.answer = encode(orjson.loads(entry.answer) | _NOTHING_PERSONAL)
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


def as_array(items: Sequence[bytes | Raw]) -> bytes:
    return b"[%b]" % b",".join(items)
