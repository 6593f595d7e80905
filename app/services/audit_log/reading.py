"""Finding predictions in the log. It is read a little at a time, so that memory stays flat.

`damage.py` explains the argument `damaged`.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, or_, select

from app.core.decision.policy import Decision
from app.runtime.scratch import scratch_file
from app.services.audit_log import damage, ids, index
from app.services.audit_log.blocks import BLOCKS, SIZES, Entry, StoredBlock, unpack
from app.services.audit_log.damage import Damaged
from app.services.models import alias_changes
from app.store.bulk import look_up, stream
from app.store.database import Database
from app.store.tables import log_blocks, log_index, models, outcomes

_ROWS_PER_READ = 1000
_BYTES_PER_READ = 2**22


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
    alias: str | None = None
    with_shadows: bool = True


def by_id(connection: Connection, prediction_id: str, damaged: Damaged = None) -> Entry | None:
    return (
        next(iter(by_ids(connection, [prediction_id], damaged)), None)
        if ids.is_well_formed(prediction_id)
        else None
    )


def by_ids(connection: Connection, prediction_ids: Sequence[str], damaged: Damaged = None) -> list[Entry]:
    """Those of one request's predictions that are stored, in the order of their ids."""
    if not (wanted := set(prediction_ids)):
        return []
    near = SIZES.where(log_blocks.c.id >= ids.first_in_block(min(wanted)), log_blocks.c.id <= max(wanted))
    sizes = connection.execute(near.order_by(log_blocks.c.id)).all()
    # A block's id is at most its first prediction's, so only the last one up to there can hold any.
    skipped = max(sum(block_id <= min(wanted) for block_id, _ in sizes) - 1, 0)
    return [
        entry
        for block in _fetch(connection, sizes[skipped:], damaged)
        for entry in unpack(block, damaged)
        if entry.id in wanted
    ]


def at_places(
    connection: Connection, places: Sequence[tuple[str, int]], damaged: Damaged = None
) -> Iterator[Entry]:
    """The predictions with these blocks and rows, oldest first."""
    wanted, block_ids = set(places), {block_id for block_id, _ in places}
    sizes = connection.execute(SIZES.where(log_blocks.c.id.in_(block_ids)).order_by(log_blocks.c.id)).all()
    for block_id in block_ids.difference(each.id for each in sizes):
        # Only retention deletes a block. Otherwise its id is damaged.
        if connection.scalar(select(models.c.retain_days).filter_by(id=ids.model_of(block_id))) is None:
            damage.note(block_id, damaged)
    for block in _fetch(connection, sizes, damaged):
        yield from (entry for entry in unpack(block, damaged) if (block.id, entry.row) in wanted)


def matching(
    connection: Connection, wanted: Wanted, newest_first: bool = False, damaged: Damaged = None
) -> Iterator[Entry]:
    for block in _blocks(connection, _conditions(connection, wanted), wanted.span, newest_first, damaged):
        entries = unpack(block, damaged)
        for entry in reversed(entries) if newest_first else entries:
            if (
                entry.id < wanted.span.before
                and wanted.application_id in (None, entry.application_id)
                and wanted.decision in (None, entry.decision)
            ):
                yield entry


def in_groups(entries: Iterable[Entry], size: int = _ROWS_PER_READ) -> Iterator[list[Entry]]:
    """Groups of `size`, or of fewer where the applicants are large."""
    group: list[Entry] = []
    held = 0
    for entry in entries:
        group.append(entry)
        if len(group) == size or (held := held + len(entry.applicant)) > _BYTES_PER_READ:
            yield group
            group, held = [], 0
    if group:
        yield group


def first_page(entries: Iterator[Entry], limit: int) -> tuple[list[Entry], bool]:
    """And whether there are more."""
    return next(in_groups(entries, limit), []), next(entries, None) is not None


def latest_applications(
    database: Database, span: ids.Span, alias: str | None = None, damaged: Damaged = None
) -> Iterator[tuple[Entry, Outcome]]:
    """For each application, the champion's latest prediction, or else the latest that is no shadow's.

    With `alias`, that alias's latest.
    """
    index.catch_up(database, ids.model_of(span.after))
    with database.read() as connection:
        yield from with_outcomes(connection, _latest(connection, span, alias, damaged))


def with_outcomes(connection: Connection, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Outcome]]:
    reported = select(*outcomes.c["application_id", "outcome", "outcome_key", "created_by"])
    unknown, outcome_of = Outcome(), lru_cache(Outcome)
    for group in in_groups(entries):
        own = reported.filter_by(model_id=ids.model_of(group[0].id))
        named = {entry.application_id for entry in group if entry.application_id}
        found = look_up(connection, own, outcomes.c.application_id, named).all()
        known = {application_id: outcome_of(value, key, by) for application_id, value, key, by in found}
        yield from [(entry, known.get(entry.application_id, unknown)) for entry in group]


def scored_by(change_id: ColumnElement[int], model_id: int, alias: str | None) -> ColumnElement[bool]:
    """True of that alias's predictions. Without an alias, true of all but the shadows'."""
    if alias is not None:
        return change_id.in_(alias_changes.ids_of(model_id, alias))
    return or_(change_id.is_(None), change_id.not_in(alias_changes.ids_by_role(model_id, shadow=True)))


def _conditions(connection: Connection, wanted: Wanted) -> list[ColumnElement[bool]]:
    """They rule out most blocks that have no match, before those are unpacked."""
    conditions, model_id = [], ids.model_of(wanted.span.after)
    if wanted.version_id:
        conditions.append(log_blocks.c.version_id == wanted.version_id)
    if wanted.caller is not None:
        conditions.append(log_blocks.c.caller == wanted.caller)
    if wanted.alias is not None or not wanted.with_shadows:
        conditions.append(scored_by(log_blocks.c.alias_change_id, model_id, wanted.alias))
    if wanted.application_id is not None:
        conditions.append(index.may_hold(connection, model_id, wanted.application_id))
    if wanted.decision:
        conditions.append(log_blocks.c.decisions.contains(wanted.decision))
    return conditions


def _blocks(
    connection: Connection,
    conditions: list[ColumnElement[bool]],
    span: ids.Span,
    newest_first: bool,
    damaged: Damaged,
) -> Iterator[StoredBlock]:
    ordered = SIZES.where(*conditions).order_by(log_blocks.c.id.desc() if newest_first else log_blocks.c.id)
    # Few at first, as most readers want only a page.
    count = 4
    while sizes := connection.execute(ordered.where(span.holds(log_blocks.c.id)).limit(count)).all():
        yield from _fetch(connection, sizes, damaged)
        if len(sizes) < count:
            return
        span = span._replace(before=sizes[-1].id) if newest_first else span._replace(after=sizes[-1].id)
        count = min(count * 8, ids.ROWS_PER_BLOCK)


def _fetch(connection: Connection, sizes: Sequence[Any], damaged: Damaged) -> Iterator[StoredBlock]:
    """The blocks with these ids and sizes, in the same order, and a few megabytes at a time."""
    group: list[str] = []
    held = 0
    for block_id, size in sizes:
        if ids.is_well_formed(block_id):
            group.append(block_id)
        else:
            damage.note(block_id, damaged)
        if (held := held + size) > _BYTES_PER_READ or block_id == sizes[-1][0]:
            found = {row.id: row for row in connection.execute(BLOCKS.where(log_blocks.c.id.in_(group)))}
            yield from (StoredBlock._make(found[each]) for each in group if each in found)
            group, held = [], 0


def _latest(connection: Connection, span: ids.Span, alias: str | None, damaged: Damaged) -> Iterator[Entry]:
    model_id, log = ids.model_of(span.after), log_index.c
    is_champion = case((scored_by(log.alias_change_id, model_id, alias_changes.CHAMPION), 1), else_=0)
    standing = func.row_number().over(
        partition_by=log.application_id, order_by=[is_champion.desc(), log.block_id.desc(), log.row.desc()]
    )
    rank = case((log.application_id == index.ANONYMOUS, 1), else_=standing).label("rank")
    own = (index.of_model(connection, model_id), span.holds(log.block_id))
    ranked = (
        select(log.block_id, log.row, rank)
        .where(*own, scored_by(log.alias_change_id, model_id, alias))
        .subquery()
    )
    first = select(ranked.c.block_id, ranked.c.row).where(ranked.c.rank == 1).order_by("block_id", "row")
    for block_id in connection.scalars(index.left_out(span)).all():
        damage.note(block_id, damaged)
    for places in _set_aside(stream(connection, first, _ROWS_PER_READ)):
        yield from (entry for entry in at_places(connection, places, damaged) if not entry.erased_at)


def _set_aside(chunks: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """Finishes the query at once, as its snapshot would hold up an erasure."""
    with scratch_file() as file:
        count = sum(1 for chunk in chunks if file.write(pickle.dumps(chunk)))
        file.seek(0)
        for _ in range(count):
            yield pickle.load(file)
