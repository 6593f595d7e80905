"""Counting and deleting the oldest part of a model's log, with all that hangs on it."""

from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, func, select

from app.services.audit_log import blocks, ids, index
from app.services.audit_log.blocks import Header
from app.store.bulk import look_up
from app.store.tables import damaged_blocks, log_blocks, log_index, outcomes, referrals, reviews

# Scoring waits for each transaction on SQLite, and each prediction changes a page of two indexes.
_PREDICTIONS_PER_TRANSACTION = 100
_BYTES_PER_TRANSACTION = 2**19

_ROWS = func.length(log_blocks.c.rows) - func.length(func.replace(log_blocks.c.rows, ",", "")) + 1


def has_predictions(connection: Connection, span: ids.Span) -> bool:
    return bool(connection.scalar(select(exists().where(span.holds(log_blocks.c.id)))))


def count_predictions(connection: Connection, span: ids.Span) -> int:
    """Tombstones count too."""
    return int(connection.scalar(select(func.sum(_ROWS)).where(span.holds(log_blocks.c.id))) or 0)


def count_outcomes(connection: Connection, span: ids.Span) -> int:
    """Those of the applications that have no later prediction. The log must have been indexed."""
    model_id = ids.model_of(span.after)
    later = exists().where(
        index.of_model(connection, model_id),
        log_index.c.application_id == outcomes.c.application_id,
        log_index.c.block_id > span.before,
    )
    return connection.scalar(select(func.count()).where(outcomes.c.model_id == model_id, ~later)) or 0


def count_reviews(connection: Connection, span: ids.Span) -> int:
    return connection.scalar(select(func.count()).where(span.holds(reviews.c.prediction_id))) or 0


def delete_oldest(connection: Connection, span: ids.Span) -> int:
    """Deletes one transaction's worth from the start of the span, and gives the number of predictions.

    The caller holds the model's lock, and has had the log indexed.
    """
    span, count = _first_part(connection, span)
    if not count:
        return 0
    model_id, keys = ids.model_of(span.after), _index_keys(connection, span)
    index.note_removal(connection, model_id)
    if keys:
        one = delete(log_index).where(*(log_index.c[name] == bindparam(f"old_{name}") for name in index.KEY))
        connection.execute(
            one, [{f"old_{name}": each for name, each in zip(index.KEY, key, strict=True)} for key in keys]
        )
    for column in (log_blocks.c.id, damaged_blocks.c.id, referrals.c.prediction_id, reviews.c.prediction_id):
        connection.execute(delete(column.table).where(span.holds(column)))
    applications = {application_id for application_id, *_ in keys}
    logged = select(log_index.c.application_id).where(index.of_model(connection, model_id))
    if gone := applications - set(
        look_up(connection, logged, log_index.c.application_id, applications).scalars()
    ):
        own = delete(outcomes).filter_by(model_id=model_id, application_id=bindparam("gone"))
        connection.execute(own, [{"gone": each} for each in sorted(gone)])
    return count


def _first_part(connection: Connection, span: ids.Span) -> tuple[ids.Span, int]:
    """The span cut short after a few blocks, and how many predictions those hold."""
    oldest = blocks.SIZES.add_columns(_ROWS).where(span.holds(log_blocks.c.id)).order_by(log_blocks.c.id)
    count = held = 0
    for block_id, size, rows in connection.execute(oldest.limit(_PREDICTIONS_PER_TRANSACTION + 1)).all():
        if count >= _PREDICTIONS_PER_TRANSACTION or held >= _BYTES_PER_TRANSACTION:
            return span._replace(before=block_id), count
        count, held = count + rows, held + size
    return span, count


def _index_keys(connection: Connection, span: ids.Span) -> list[tuple[Any, ...]]:
    """The keys of the span's rows in the index."""
    headers = list(map(Header._make, connection.execute(blocks.HEADERS.where(span.holds(log_blocks.c.id)))))
    if all(header.is_sound for header in headers):
        return [row[: len(index.KEY)] for header in headers for row in index.rows_of(header)]
    # A damaged block cannot say whom it holds, so the whole index is searched.
    own = index.of_model(connection, ids.model_of(span.after)), span.holds(log_index.c.block_id)
    return list(map(tuple, connection.execute(select(*log_index.c[index.KEY]).where(*own))))
