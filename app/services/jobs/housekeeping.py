"""Removes what has expired, and what a crash left half removed."""

from datetime import timedelta

from sqlalchemy import Table, delete, select

from app.services.datasets import catalogue
from app.services.models import artifacts
from app.services.predictions import referrals
from app.store import tables
from app.store.database import Database
from app.store.tables import idempotency_keys, jobs, sessions
from app.store.types import now

# Long enough for whoever was told to poll to read why it failed.
_FAILED_JOB_AGE = timedelta(days=1)
_ROWS_PER_TRANSACTION = 1000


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
