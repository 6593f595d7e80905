"""Each live alias's latest monitoring, kept in a table by the worker so that a scrape only reads."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import BigInteger, Connection, delete, func, insert, select, type_coerce

from app import logs
from app.core.monitoring.periods import Latest
from app.errors import NotFoundError, UnavailableError
from app.schemas.monitoring import MonitoringQuery
from app.services.audit_log import ids
from app.services.audit_log.reading import Wanted
from app.services.models import alias_changes
from app.services.models.alias_changes import AliasChange
from app.services.predictions import monitoring, referrals
from app.store import tables
from app.store.database import Database
from app.store.tables import gauges, models, reviews
from app.store.types import now

CHECK_SECONDS = 15
# After a count, a model is left alone for this many times as long, but never so long as to miss two minutes.
_REST_RATIO, _MAX_REST_SECONDS = 30, 70
# From this many predictions, the older months are counted again only when their outcomes may have changed.
_LARGE_LOG = 100_000


class Stamp(NamedTuple):
    """Numbers of which one changes whenever a model's monitoring may."""

    index_rounds: int
    outcome_reports: int
    log_erasures: int
    last_alias_change: int | None
    last_review: int | None

    def has_only_news_since(self, earlier: "Stamp") -> bool:
        """Whether all that has come since is predictions and reviews."""
        return self == earlier._replace(index_rounds=self.index_rounds, last_review=self.last_review)


class Reading(BaseModel):
    """One alias's gauges. If monitoring `failed`, there are no figures."""

    model: str
    alias: str
    version: int
    shadow: bool
    computed_at: datetime
    failed: bool = False
    # In the whole log, when it was last counted in full.
    predictions: int = 0
    latest: Latest | None = None
    referrals_waiting: int = 0


def read(database: Database) -> list[Reading]:
    with database.read() as connection:
        stored = connection.scalars(select(gauges.c.readings).order_by(gauges.c.model_id)).all()
    return [Reading(**each) for readings in stored for each in readings]


def is_due(database: Database) -> bool:
    """Whether `refresh` has anything to do. It reads nothing of the log."""
    with database.read() as connection:
        return bool(_due(connection))


def refresh(database: Database) -> None:
    with database.read() as connection:
        due = _due(connection)
    for model_id, name, stamp in due:
        _refresh_model(database, model_id, name, stamp)


def _due(connection: Connection) -> list[tuple[int, str, Stamp]]:
    changes = tables.alias_changes.c
    last_change = select(func.max(changes.id)).where(changes.model_id == models.c.id).scalar_subquery()
    last_review = select(func.max(reviews.c.created_at)).where(reviews.c.model_id == models.c.id)
    found = select(
        *models.c["id", "name"],
        *gauges.c["stamp", "rests_until"],
        *models.c["index_rounds", "outcome_reports", "log_erasures"],
        last_change,
        type_coerce(last_review.scalar_subquery(), BigInteger),
    ).outerjoin_from(models, gauges)
    return [
        (model_id, name, Stamp(*stamp))
        for model_id, name, stored, rests_until, *stamp in connection.execute(found)
        if (stored != stamp and rests_until <= now() if stored else Stamp(*stamp).last_alias_change)
    ]


def _refresh_model(database: Database, model_id: int, name: str, stamp: Stamp) -> None:
    started = time.monotonic()
    with database.read() as connection:
        live = alias_changes.live(connection, model_id)
        stored = connection.execute(select(gauges).filter_by(model_id=model_id)).first()
    before = {}
    if stored and stamp.has_only_news_since(Stamp(*stored.stamp)):
        before = {each["alias"]: Reading(**each) for each in stored.readings}
    readings = [_reading(database, name, change, before.get(change.alias)) for change in live]
    rest = min((time.monotonic() - started) * _REST_RATIO, _MAX_REST_SECONDS)
    row = {
        "model_id": model_id,
        "stamp": list(stamp),
        "rests_until": now() + timedelta(seconds=rest if rest > CHECK_SECONDS else 0),
        "readings": [each.model_dump(mode="json") for each in readings],
    }
    with database.write() as connection:
        connection.execute(select(models.c.id).filter_by(id=model_id).with_for_update(key_share=True))
        connection.execute(delete(gauges).filter_by(model_id=model_id))
        connection.execute(insert(gauges), row)


def _reading(database: Database, name: str, change: AliasChange, before: Reading | None) -> Reading:
    """`before` is the last reading, if there have been only predictions and reviews since."""
    reading = Reading(
        model=name, alias=change.alias, version=change.version or 0, shadow=change.shadow, computed_at=now()
    )
    try:
        if before and before.latest and before.predictions >= _LARGE_LOG:
            reading.predictions = before.predictions
            reading.latest = _with_new_applicants(database, name, change.alias, before.latest)
        else:
            found = monitoring.monitor(database, name, MonitoringQuery(alias=change.alias))
            reading.predictions, reading.latest = found.predictions, found.latest
        with database.read() as connection:
            # Those that an earlier version referred wait too.
            own = Wanted(ids.span(change.model_id), alias=change.alias)
            reading.referrals_waiting = referrals.count_open(connection, own)
    except UnavailableError:
        raise
    except NotFoundError:
        pass  # deleted while it was being read, so the next round drops its gauges
    except Exception as error:
        # It is tried again at the next change, and the other aliases go on.
        logs.failure("monitoring_failed", error, model=name, alias=change.alias)
        reading.failed = True
    return reading


def _with_new_applicants(database: Database, name: str, alias: str, before: Latest) -> Latest | None:
    """Counts only the recent months, and keeps the figures on outcomes."""
    since = datetime.strptime(before.first_month, "%Y-%m").replace(tzinfo=UTC)
    latest = monitoring.monitor(database, name, MonitoringQuery(alias=alias, since=since)).latest
    return latest and replace(
        latest,
        outcomes=before.outcomes,
        outcomes_first_month=before.outcomes_first_month,
        outcomes_last_month=before.outcomes_last_month,
    )
