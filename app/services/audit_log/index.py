"""The index of the log by application, and its list of referrals.

Ids that arrive out of order would each cost a commit a page of an index. So a prediction is stored without,
and indexed later together with many others, in order. A reader first catches up, or also searches the
blocks that are waiting.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, Select, delete, false, func, select, union_all, update

from app import logs
from app.core.chunks import in_chunks
from app.core.serving import traces
from app.services.audit_log import blocks, ids
from app.services.audit_log.blocks import Header
from app.store.bulk import insert_if_new, insert_rows, look_up
from app.store.database import Database
from app.store.tables import damaged_blocks, log_blocks, log_index, models, referrals, versions
from app.store.types import to_json

# Stands for the id of a prediction that has none.
ANONYMOUS = ""

_WAITING = ~log_blocks.c.is_indexed
_REFERRAL_COLUMNS = ("prediction_id", "block_id", "row", "application_id", "alias_change_id")
# A round is sorted in memory.
_ROWS_PER_ROUND, _BLOCKS_PER_READ = 200_000, 100


class Place(NamedTuple):
    """The key of a prediction's row in the index."""

    application_id: str
    version_id: int
    block_id: str
    row: int

    @property
    def prediction_id(self) -> str:
        return ids.template(ids.prefix_of(self.block_id)) % self.row


KEY = Place._fields
_COLUMNS = (*KEY, "trace", "alias_change_id")


class _Pace(NamedTuple):
    """How much a transaction takes on, and the pause after it. On SQLite scoring waits for each."""

    rows: int
    blocks: int
    pause: float


_GENTLE, _BRISK = _Pace(100, 10, 0.001), _Pace(1000, 50, 0)


def is_behind(database: Database) -> bool:
    with database.read() as connection:
        return connection.scalar(select(func.min(log_blocks.c.id)).where(_WAITING)) is not None


def catch_up_all(database: Database) -> None:
    """In the background, where nobody waits for it."""
    with database.read() as connection:
        model_ids = connection.scalars(select(models.c.id)).all()
    for model_id in model_ids:
        try:
            catch_up(database, model_id, _GENTLE)
        except Exception as error:
            # A row that the database refuses stays waiting, and must not hold up the other models.
            logs.failure("indexing_failed", error, model_id=model_id)


def catch_up(database: Database, model_id: int, pace: _Pace = _BRISK) -> None:
    """Indexes all that the model has logged so far. Several processes may do so at once."""
    span = ids.span(model_id)
    with database.read() as connection:
        last = connection.scalar(
            select(func.max(log_blocks.c.id)).where(_WAITING, span.holds(log_blocks.c.id))
        )
    if last is None:
        return
    # Whatever is lost of it is still waiting, and is done again.
    with closing(database.for_heavy_writing(durable=False)) as database:
        while span.after < last:
            span = span._replace(after=_index_a_round(database, model_id, span, pace) or last)


def of_model(connection: Connection, model_id: int) -> ColumnElement[bool]:
    """The index starts with the version, so a look-up by application names them all."""
    return log_index.c.version_id.in_(
        connection.scalars(select(versions.c.id).filter_by(model_id=model_id)).all()
    )


def may_hold(connection: Connection, model_id: int, application_id: str) -> ColumnElement[bool]:
    """True of each block that has a prediction for the application, and of few others."""
    if application_id == ANONYMOUS:
        return false()
    indexed = select(log_index.c.block_id).where(
        of_model(connection, model_id), log_index.c.application_id == application_id
    )
    span = ids.span(model_id)
    waiting = select(log_blocks.c.id).where(_WAITING, span.holds(log_blocks.c.id), names(application_id))
    return log_blocks.c.id.in_(union_all(indexed, waiting.correlate(None), left_out(span)))


def names(application_id: str) -> ColumnElement[bool]:
    """True of each block that lists the application, and of few others. No index serves it."""
    return log_blocks.c.application_ids.contains(to_json(application_id), autoescape=True)


def left_out(span: ids.Span) -> Select[str]:
    """The ids of the blocks that were too damaged to be indexed."""
    return select(damaged_blocks.c.id).where(span.holds(damaged_blocks.c.id))


def places_of(connection: Connection, model_id: int, application_id: str) -> list[Place]:
    own = select(*log_index.c[KEY]).where(of_model(connection, model_id))
    return list(map(Place._make, connection.execute(own.filter_by(application_id=application_id))))


def rows_of(block: Header) -> Iterator[tuple[Any, ...]]:
    """A sound block's rows in the index. An erased prediction has no trace, and so no row."""
    application_ids, numbers, own_traces = map(
        orjson.loads, (block.application_ids, block.rows, block.traces)
    )
    named = [each or ANONYMOUS for each in application_ids]
    rows = zip(
        named, repeat(block.version_id), repeat(block.id), numbers, own_traces, repeat(block.alias_change_id)
    )
    return filter(itemgetter(4), rows)


def forget(connection: Connection, model_id: int, places: Iterable[Place]) -> None:
    note_removal(connection, model_id)
    for place in places:
        connection.execute(delete(log_index).filter_by(**place._asdict()))
        connection.execute(delete(referrals).filter_by(prediction_id=place.prediction_id))


def note_removal(connection: Connection, model_id: int) -> None:
    """Lets whoever is indexing the log see that what it has read is stale."""
    connection.execute(update(models).filter_by(id=model_id).values(log_erasures=models.c.log_erasures + 1))


def _index_a_round(database: Database, model_id: int, span: ids.Span, pace: _Pace) -> str | None:
    """Gives the id of its last block."""
    erasures = select(models.c.log_erasures).filter_by(id=model_id)
    with database.read() as connection:
        erasures_before = connection.scalar(erasures)
        block_ids, rows, damaged = _read_round(connection, span)
    if len(rows) > _ROWS_PER_ROUND // 2:
        pace = _BRISK  # or it would fall ever further behind

    @contextmanager
    def transaction() -> Iterator[tuple[Connection, bool]]:
        """Keeps erasures out, and tells whether there has been one since the round was read."""
        with database.write() as connection:
            yield connection, connection.scalar(erasures.with_for_update(key_share=True)) != erasures_before
        time.sleep(pace.pause)

    rows.sort(key=itemgetter(0))
    for group in in_chunks(rows, pace.rows):
        with transaction() as (connection, is_stale):
            kept = _not_erased(connection, group) if is_stale else group
            insert_rows(connection, log_index, _COLUMNS, kept, "ON CONFLICT DO NOTHING")
            if referred := _referred(kept):
                insert_rows(connection, referrals, _REFERRAL_COLUMNS, referred, "ON CONFLICT DO NOTHING")
    for block_id in damaged:
        logs.info("log_damaged", block=block_id)
        with transaction() as (connection, _):
            connection.execute(insert_if_new(connection, damaged_blocks).values(id=block_id))
    for done in in_chunks(block_ids, pace.blocks):
        with transaction() as (connection, _):
            connection.execute(update(log_blocks).where(log_blocks.c.id.in_(done)).values(is_indexed=True))
            if done[-1] == block_ids[-1]:
                rounds = models.c.index_rounds + 1
                connection.execute(update(models).filter_by(id=model_id).values(index_rounds=rounds))
    return max(block_ids, default=None)


def _referred(rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """A prediction that was scored by version number is a trial, and waits for nobody."""
    return [
        (ids.template(ids.prefix_of(block_id)) % row, block_id, row, application_id, change_id)
        for application_id, _, block_id, row, trace, change_id in rows
        if trace[traces.DECISION] == "r" and change_id
    ]


def _not_erased(connection: Connection, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """The rows that still stand. Starting the round again would never end while erasures keep coming."""
    stored = select(*log_blocks.c["id", "rows", "erasures"]).where(log_blocks.c.checksum >= 0)
    standing: set[str] = set()
    erased: set[tuple[str, int]] = set()
    for block in look_up(connection, stored, log_blocks.c.id, {row[2] for row in rows}):
        standing.add(block.id)
        if block.erasures:
            numbers = orjson.loads(block.rows)
            erased.update((block.id, numbers[place]) for place, _ in orjson.loads(block.erasures))
    return [row for row in rows if row[2] in standing and row[2:4] not in erased]


def _read_round(connection: Connection, span: ids.Span) -> tuple[list[str], list[tuple[Any, ...]], list[str]]:
    """The ids of the next waiting blocks, their rows for the index, and the ids of the damaged among them."""
    waiting = blocks.HEADERS.where(_WAITING).order_by(log_blocks.c.id).limit(_BLOCKS_PER_READ)
    block_ids: list[str] = []
    rows: list[tuple[Any, ...]] = []
    damaged: list[str] = []
    while len(rows) < _ROWS_PER_ROUND and (
        found := connection.execute(waiting.where(span.holds(log_blocks.c.id))).all()
    ):
        for block in map(Header._make, found):
            if block.is_sound:
                rows += rows_of(block)
            else:
                damaged.append(block.id)
            block_ids.append(block.id)
        span = span._replace(after=block_ids[-1])
    return block_ids, rows, damaged
