"""The referrals that wait for a review.

The indexer lists every referral that an alias gave. One waits until it is reviewed, or until its application
gets a newer answer that is no trial.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, delete, exists, func, or_, select, tuple_

from app.services.audit_log import ids, index, reading
from app.services.audit_log.blocks import Entry
from app.services.audit_log.reading import Wanted
from app.store.database import Database
from app.store.tables import alias_changes, log_blocks, log_index, models, referrals, reviews

_ROWS_PER_TRANSACTION = 500


def waiting(connection: Connection, wanted: Wanted, limit: int, damaged: set[str]) -> Iterator[Entry]:
    """Oldest first. Call `index.catch_up` before."""
    if wanted.decision not in (None, "refer"):
        return iter(())
    places = _waiting(connection, wanted, referrals.c.block_id, referrals.c.row)
    found = connection.execute(places.order_by(referrals.c.prediction_id).limit(limit))
    return reading.at_places(connection, [(block_id, row) for block_id, row in found], damaged)


def count_open(connection: Connection, wanted: Wanted) -> int:
    """Call `index.catch_up` before."""
    return connection.scalar(_waiting(connection, wanted, func.count())) or 0


def prune(database: Database) -> None:
    """Drops those that wait no longer from the front of each list, so that its first page stays quick."""
    with database.read() as connection:
        model_ids = connection.scalars(select(models.c.id)).all()
    for model_id in model_ids:
        span, listed = ids.span(model_id), referrals.c.prediction_id
        while True:
            with database.read() as connection:
                front = select(listed, _is_closed(connection, model_id)).where(span.holds(listed))
                found = connection.execute(front.order_by(listed).limit(_ROWS_PER_TRANSACTION)).all()
            if not (closed := [prediction_id for prediction_id, is_closed in found if is_closed]):
                break
            with database.write() as connection:
                connection.execute(delete(referrals).where(listed.in_(closed)))
            span = span._replace(after=found[-1][0])


def _waiting(connection: Connection, wanted: Wanted, *columns: Any) -> Select[*tuple[Any, ...]]:
    model_id, own = ids.model_of(wanted.span.before), referrals.c
    found = select(*columns).select_from(referrals).where(wanted.span.holds(own.prediction_id))
    found = found.where(reading.scored_by(own.alias_change_id, model_id, wanted.alias))
    if wanted.application_id is not None:
        found = found.where(
            own.application_id == wanted.application_id, own.application_id != index.ANONYMOUS
        )
    for column, value in ((log_blocks.c.version_id, wanted.version_id), (log_blocks.c.caller, wanted.caller)):
        if value is not None:
            found = found.where(
                select(column).where(log_blocks.c.id == own.block_id).scalar_subquery() == value
            )
    return found.where(~_is_closed(connection, model_id))


def _is_closed(connection: Connection, model_id: int) -> ColumnElement[bool]:
    own, later = referrals.c, log_index.c
    then, since = alias_changes.alias(), alias_changes.alias()
    rescored = exists().where(
        index.of_model(connection, model_id),
        later.application_id == own.application_id,
        tuple_(later.block_id, later.row) > tuple_(own.block_id, own.row),
        then.c.id == own.alias_change_id,
        since.c.id == later.alias_change_id,
        since.c.shadow == then.c.shadow,
        or_(~since.c.shadow, since.c.alias == then.c.alias),
    )
    # The indexer may list a referral after its review.
    reviewed = exists().where(reviews.c.prediction_id == own.prediction_id)
    return or_(reviewed, and_(own.application_id != index.ANONYMOUS, rescored))
