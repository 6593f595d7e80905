"""Finding predictions in the log. It is read a little at a time, so that memory stays flat."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, select

from app.core.chunks import in_chunks
from app.core.decision.policy import Decision
from app.services.audit_log import ids, index
from app.services.audit_log.blocks import BlockRow, Entry, unpack
from app.services.models.registry import CHAMPION
from app.store.bulk import look_up, stream
from app.store.database import Database
from app.store.tables import alias_changes, log_blocks, log_index, outcomes

_ROWS_PER_READ = 1000
_BLOCKS = select(log_blocks, alias_changes.c.alias).outerjoin(
    alias_changes, alias_changes.c.id == log_blocks.c.alias_change_id
)


class Outcome(NamedTuple):
    value: str | None = None
    key: str | None = None
    reporter: str | None = None


@dataclass(frozen=True)
class Wanted:
    """Predictions of one model. None matches any."""

    span: ids.Span
    version_id: int | None = None
    caller: str | None = None
    application_id: str | None = None
    decision: Decision | None = None


def by_id(connection: Connection, prediction_id: str) -> Entry | None:
    found = _in_blocks(connection, [ids.block_of(prediction_id)])
    return next((entry for entry in found if entry.id == prediction_id), None)


def by_ids(connection: Connection, prediction_ids: Sequence[str]) -> list[Entry]:
    found = {entry.id: entry for entry in _in_blocks(connection, map(ids.block_of, prediction_ids))}
    return [found[each] for each in prediction_ids]


def matching(connection: Connection, wanted: Wanted, newest_first: bool = False) -> Iterator[Entry]:
    for block in _blocks(connection, _conditions(connection, wanted), wanted.span, newest_first):
        entries = unpack(block)
        for entry in reversed(entries) if newest_first else entries:
            if (
                entry.id < wanted.span.before
                and wanted.application_id in (None, entry.application_id)
                and wanted.decision in (None, entry.decision)
            ):
                yield entry


def latest_applications(database: Database, span: ids.Span) -> Iterator[tuple[Entry, Outcome]]:
    """For each application, the champion's latest prediction, or else the latest of any."""
    index.catch_up(database, ids.model_of(span.after))
    with database.read() as connection:
        yield from with_outcomes(connection, _latest(connection, span))


def with_outcomes(connection: Connection, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Outcome]]:
    reported, unknown = (
        select(*outcomes.c["application_id", "outcome", "outcome_key", "created_by"]),
        Outcome(),
    )
    for group in in_chunks(entries, _ROWS_PER_READ):
        own, named = (
            reported.filter_by(model_id=ids.model_of(group[0].id)),
            {entry.application_id for entry in group},
        )
        found = look_up(connection, own, outcomes.c.application_id, set(filter(None, named)))
        known = {application_id: Outcome(*rest) for application_id, *rest in found}
        yield from [(entry, known.get(entry.application_id, unknown)) for entry in group]


def _conditions(connection: Connection, wanted: Wanted) -> list[ColumnElement[bool]]:
    """They rule out most blocks that have no match, before those are unpacked."""
    conditions = []
    if wanted.version_id:
        conditions.append(log_blocks.c.version_id == wanted.version_id)
    if wanted.caller is not None:
        conditions.append(log_blocks.c.caller == wanted.caller)
    if wanted.application_id is not None:
        conditions.append(index.may_hold(connection, ids.model_of(wanted.span.after), wanted.application_id))
    if wanted.decision:
        conditions.append(log_blocks.c.decisions.contains(wanted.decision))
    return conditions


def _blocks(
    connection: Connection, conditions: list[ColumnElement[bool]], span: ids.Span, newest_first: bool
) -> Iterator[BlockRow]:
    ordered = _BLOCKS.where(*conditions).order_by(log_blocks.c.id.desc() if newest_first else log_blocks.c.id)
    count = _ROWS_PER_READ // ids.ROWS_PER_BLOCK
    while True:
        blocks = connection.execute(ordered.where(span.holds(log_blocks.c.id)).limit(count)).all()
        yield from blocks
        if len(blocks) < count:
            return
        span = span._replace(before=blocks[-1].id) if newest_first else span._replace(after=blocks[-1].id)
        predictions = sum(block.rows.count(",") + 1 for block in blocks)
        count = min(count * _ROWS_PER_READ // predictions, ids.ROWS_PER_BLOCK)


def _in_blocks(connection: Connection, block_ids: Iterable[str | None]) -> Iterator[Entry]:
    found = _BLOCKS.where(log_blocks.c.id.in_(set(block_ids))).order_by(log_blocks.c.id)
    return chain.from_iterable(map(unpack, connection.execute(found).all()))


def _latest(connection: Connection, span: ids.Span) -> Iterator[Entry]:
    model_id, (_, application_id, block_id, row, _) = ids.model_of(span.after), log_index.c
    champions = select(alias_changes.c.id).filter_by(model_id=model_id, alias=CHAMPION)
    is_champion = case((log_blocks.c.alias_change_id.in_(champions), 1), else_=0)
    standing = func.row_number().over(
        partition_by=application_id, order_by=[is_champion.desc(), block_id.desc(), row.desc()]
    )
    ranked = (
        select(block_id, row, case((application_id == index.ANONYMOUS, 1), else_=standing).label("rank"))
        .join(log_blocks, log_blocks.c.id == block_id)
        .where(index.of_model(connection, model_id), span.holds(block_id))
        .subquery()
    )
    first = select(ranked.c.block_id, ranked.c.row).where(ranked.c.rank == 1).order_by("block_id", "row")
    for places in _set_aside(stream(connection, first, _ROWS_PER_READ)):
        chosen = set(places)
        for entry in _in_blocks(connection, (block for block, _ in places)):
            if (entry.block.id, entry.row) in chosen and not entry.erased_at:
                yield entry


def _set_aside(chunks: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """Finishes the query at once, as its snapshot would hold up an erasure."""
    with tempfile.TemporaryFile() as file:
        count = sum(1 for chunk in chunks if file.write(pickle.dumps(chunk)))
        file.seek(0)
        for _ in range(count):
            yield pickle.load(file)
