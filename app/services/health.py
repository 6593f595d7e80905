"""Whether this process could store a prediction now."""

import asyncio
import secrets
from typing import Any

from sqlalchemy import Connection, delete, false, insert, select

from app.errors import UnavailableError
from app.services.audit_log.writer import LogWriter
from app.services.scoring.entrance import ScoringService
from app.store import tables
from app.store.database import Database
from app.store.types import now

# Within the usual patience of a health check.
_ANSWER_SECONDS = 3
_PROBE_BYTES = 2**18
_SCORING_TABLES = (tables.api_keys, tables.models, tables.alias_changes, tables.idempotency_keys)


def check_ready(scoring: ScoringService) -> None:
    """Raises UnavailableError. It takes a prediction's path, so it needs no traffic to see a fault."""
    writer = scoring.writer
    asyncio.run_coroutine_threadsafe(_check(scoring.database, writer), writer.loop).result()


async def _check(database: Database, writer: LogWriter) -> None:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            await writer.submit(_log_nothing, None, rows=0)
            # A full disk takes an empty write, so after a failed commit only a real one is proof.
            if writer.is_failing:
                await writer.submit(_store_padding, secrets.token_hex(16))
            await asyncio.to_thread(_touch_tables, database)
    except TimeoutError:
        raise UnavailableError(
            "database_unavailable", "The database or the log's writer does not answer. Retry shortly."
        ) from None


def _log_nothing(_: Database, connection: Connection, probes: list[Any]) -> list[Any]:
    log = tables.log_blocks
    connection.execute(insert(log).from_select(list(log.c), select(log).where(false())))
    return probes


def _store_padding(_: Database, connection: Connection, ids: list[str]) -> list[str]:
    """Deleted in the same transaction, it still has to be written to the write-ahead log."""
    padding = {"id": ids[0], "part": 0, "created_at": now(), "content": secrets.token_bytes(_PROBE_BYTES)}
    connection.execute(insert(tables.uploads).values(padding))
    connection.execute(delete(tables.uploads).filter_by(id=ids[0]))
    return ids


def _touch_tables(database: Database) -> None:
    """Apart from the writer, whose every commit would otherwise wait for a table that few of them need."""
    with database.read() as connection:
        if database.file:
            connection.execute(select(tables.models.c.id).limit(1))
        else:
            names = ", ".join(table.name for table in _SCORING_TABLES)
            connection.exec_driver_sql(f"LOCK TABLE {names} IN ROW EXCLUSIVE MODE")
