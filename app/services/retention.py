"""Retention: a model's `retain_days`, and the worker's removal of what is older."""

import time
from contextlib import closing
from datetime import datetime, timedelta

from sqlalchemy import Connection, select, update

from app import logs
from app.errors import ConflictError
from app.schemas.retention import Expiring, Retention, RetentionRequest
from app.services.audit_log import expiry, ids, index
from app.services.datasets import lineage
from app.services.keys import Caller
from app.services.models import registry
from app.store.database import Database
from app.store.purging import purge
from app.store.tables import models
from app.store.types import now


def set_retention(
    database: Database, name: str, request: RetentionRequest, dry_run: bool, caller: Caller
) -> Retention:
    """Says how much would go and, unless `dry_run`, sets the period. To remove anything takes `force`."""
    days, model = request.retain_days, registry.get_model(database, name)
    with database.read() as connection:
        model_id = registry.find_model(connection, name)
    index.catch_up(database, model_id)
    with database.read() as connection:
        removes = _expiring(connection, model_id, _cutoff(days)) if days else Expiring()
        answer = Retention(
            **model.model_dump() | {"retain_days": days},
            dry_run=dry_run,
            removes=removes,
            predictions_kept=expiry.count_predictions(connection, ids.span(model_id, since=removes.before)),
            datasets_kept=lineage.names_of_copies(connection, lineage.log_source(model_id)),
        )
    if dry_run:
        return answer
    with database.write() as connection:
        present = _retain_days(connection, model_id)
        is_shorter = days is not None and (present is None or days < present)
        if is_shorter and removes.predictions and not request.force:
            raise _unconfirmed(answer)
        connection.execute(update(models).filter_by(id=model_id).values(retain_days=days))
    logs.info("retention_set", model=name, retain_days=days, caller=caller.name)
    return answer


def is_due(database: Database) -> bool:
    """Whether `remove_expired` has anything to do."""
    with database.read() as connection:
        return bool(_to_purge(connection) or _with_expired(connection))


def remove_expired(database: Database) -> None:
    """Removes from each model's log what is past its period, and leaves as little as an erasure does."""
    with database.read() as connection:
        due = _with_expired(connection)
    for model_id, days in due:
        try:
            _remove_from(database, model_id, days)
        except Exception as error:
            logs.failure("retention_failed", error, model_id=model_id)  # the other models go on
    with database.read() as connection:
        pending = _to_purge(connection)
    if pending:
        purge(database)
        with database.write() as connection:
            for model_id, count in pending:
                # Unless another worker has deleted more meanwhile.
                unchanged = update(models).filter_by(id=model_id, log_erasures=count)
                connection.execute(unchanged.values(needs_purge=False))


def _remove_from(database: Database, model_id: int, days: int) -> None:
    index.catch_up(database, model_id)  # which tells whether an application has a later prediction
    span, removed = ids.span(model_id, until=_cutoff(days)), 0
    # Whatever a power cut undoes is done again.
    with closing(database.for_heavy_writing(durable=False)) as database:
        while True:
            started = time.monotonic()
            with database.write() as connection:
                # An admin who changes the period stops this at once.
                if _retain_days(connection, model_id) != days:
                    break
                if not (count := expiry.delete_oldest(connection, span)):
                    break
                connection.execute(update(models).filter_by(id=model_id).values(needs_purge=True))
            removed += count
            _pause(started)
    logs.info("retention_applied", model_id=model_id, retain_days=days, predictions=removed)


def _pause(started: float) -> None:
    """Waits as long as the transaction took, so that scoring has SQLite's lock at least half of the time."""
    time.sleep(time.monotonic() - started)


def _cutoff(days: int) -> datetime:
    return now() - timedelta(days=days)


def _retain_days(connection: Connection, model_id: int) -> int | None:
    """Takes the model's lock, as erasures, reviews and outcomes do."""
    locked = select(models.c.retain_days).filter_by(id=model_id).with_for_update(key_share=True)
    days: int | None = connection.scalar(locked)
    return days


def _with_expired(connection: Connection) -> list[tuple[int, int]]:
    """The id and period of each model that has predictions to remove."""
    limited = select(*models.c["id", "retain_days"]).where(models.c.retain_days.is_not(None))
    return [
        (model_id, days)
        for model_id, days in connection.execute(limited).all()
        if expiry.has_predictions(connection, ids.span(model_id, until=_cutoff(days)))
    ]


def _to_purge(connection: Connection) -> list[tuple[int, int]]:
    found = connection.execute(select(*models.c["id", "log_erasures"]).where(models.c.needs_purge))
    return [(model_id, count) for model_id, count in found]


def _expiring(connection: Connection, model_id: int, before: datetime) -> Expiring:
    span = ids.span(model_id, until=before)
    if not (predictions := expiry.count_predictions(connection, span)):
        return Expiring(before=before)
    return Expiring(
        before=before,
        predictions=predictions,
        outcomes=expiry.count_outcomes(connection, span),
        reviews=expiry.count_reviews(connection, span),
    )


def _unconfirmed(answer: Retention) -> ConflictError:
    removes = answer.removes
    return ConflictError(
        "would_remove_predictions",
        f"With retain_days {answer.retain_days}, all that `{answer.name}` logged before "
        f"{removes.before:%Y-%m-%d %H:%M} UTC goes for good: {removes.predictions:,} of its "
        f"{removes.predictions + answer.predictions_kept:,} predictions, with {removes.outcomes:,} outcomes "
        f"and {removes.reviews:,} reviews. Nothing has changed. To go ahead, set `force`.",
        **answer.model_dump(mode="json", include={"removes", "predictions_kept", "datasets_kept"}),
    )
