"""Rows on their way to the prediction log."""

from collections.abc import Iterator
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection

from app.core.policy import Decision
from app.store.bulk import insert_rows
from app.store.database import Database
from app.store.tables import predictions

# JSON text cannot hold this character.
BETWEEN = b"\0"
_COLUMNS = (
    "id",
    "version_id",
    "alias_change_id",
    "caller",
    "formats",
    "application_id",
    "decision",
    "trace",
    "applicant",
    "answer",
)


class Entries(NamedTuple):
    """Column by column, with the long texts joined, which is the cheapest way to pass them to the writer."""

    ids: list[str]
    version_id: int
    change_id: int | None
    caller: str
    formats: str | None
    application_ids: list[str | None]
    decisions: list[Decision | None]
    traces: list[str]
    applicants: bytes
    answers: bytes

    def rows(self) -> Iterator[tuple[Any, ...]]:
        shared = map(repeat, (self.version_id, self.change_id, self.caller, self.formats))
        texts = (joined.decode().split(BETWEEN.decode()) for joined in (self.applicants, self.answers))
        return zip(self.ids, *shared, self.application_ids, self.decisions, self.traces, *texts, strict=False)


def insert(database: Database, connection: Connection, groups: list[Entries]) -> list[None]:
    insert_rows(connection, predictions, _COLUMNS, list(chain.from_iterable(map(Entries.rows, groups))))
    return [None] * len(groups)


def insert_unless_there(database: Database, connection: Connection, groups: list[Entries]) -> list[None]:
    """Only a request with an Idempotency-Key can meet its own rows, and the plain insert is faster."""
    rows = sorted(chain.from_iterable(map(Entries.rows, groups)), key=itemgetter(0))
    insert_rows(connection, predictions, _COLUMNS, rows, "ON CONFLICT DO NOTHING")
    return [None] * len(groups)
