"""Removes what has expired, and what a crash left half removed."""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import Table, delete, select

from app.errors import UnavailableError
from app.services.datasets import catalogue
from app.services.models import artifacts
from app.services.predictions import referrals
from app.store import tables
from app.store.database import Database
from app.store.purging import purge
from app.store.tables import idempotency_keys, jobs, sessions
from app.store.types import now

# Long enough for whoever was told to poll to read why it failed.
_FAILED_JOB_AGE = timedelta(days=1)
_ROWS_PER_TRANSACTION = 1000
_BULK_BYTES = 2**24


class FileGrowth:
    """Tells when SQLite's file is due a purge ahead of need.

    A bulk load leaves stray copies in many pages, and the next erasure would have to wait for them all.
    """

    def __init__(self) -> None:
        self._last_seen = self._last_purged = 0

    def has_settled(self, database: Database) -> bool:
        """Whether the file has grown much since this was last true, and little since it was last asked."""
        size = database.file.stat().st_size if database.file else 0
        is_due = size - self._last_purged > _BULK_BYTES and size - self._last_seen < _BULK_BYTES // 8
        self._last_seen = size
        if is_due:
            self._last_purged = size
        return is_due


def purge_ahead(database: Database) -> None:
    """Nothing depends on this purge, so a long read may stop it."""
    with suppress(UnavailableError):
        purge(database)


def tidy(database: Database) -> None:
    long_failed = (jobs.c.status == "failed", jobs.c.created_at < now() - _FAILED_JOB_AGE)
    refused = select(tables.datasets.c.name).join(jobs, jobs.c.id == tables.datasets.c.job_id)
    with database.read() as connection:
        names = connection.scalars(refused.where(*long_failed)).all()
    for name in names:
        catalogue.drop_failed_import(database, name)
    catalogue.clear_deleted(database)
    artifacts.discard_replaced(database)
    referrals.prune(database)
    _expire(database, idempotency_keys)
    _expire(database, sessions)


def _expire(database: Database, table: Table) -> None:
    (key,) = table.primary_key
    while True:
        with database.read() as connection:
            keys = connection.scalars(
                select(key).where(table.c.expires_at < now()).limit(_ROWS_PER_TRANSACTION)
            ).all()
        if not keys:
            return
        with database.write() as connection:
            connection.execute(delete(table).where(key.in_(keys), table.c.expires_at < now()))
