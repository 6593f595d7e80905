"""What keeps an edit of an alias from being made twice, or over another that its author has not seen."""

from typing import NamedTuple

from sqlalchemy import Connection

from app.errors import ConflictError
from app.services import idempotency
from app.services.idempotency import IdempotencyKey
from app.services.models import alias_changes
from app.services.models.alias_changes import AliasChange
from app.store.database import Database


class Precondition(NamedTuple):
    """`based_on` is the id of the alias's latest change when the edit began, if it had any."""

    key: IdempotencyKey
    based_on: int | None

    def check(
        self, database: Database, connection: Connection, model_id: int, alias: str
    ) -> AliasChange | None:
        """Under the model's lock. If this edit has been made already, it gives the alias's present state."""
        latest = alias_changes.latest(connection, model_id, alias)
        if not idempotency.reserve(database, connection, [(self.key, ())])[0]:
            return latest
        if latest and latest.id != self.based_on:
            raise ConflictError(
                "alias_changed",
                f"{latest.created_by} changed `{alias}` at {latest.created_at:%Y-%m-%d %H:%M} UTC, after you "
                "began. Look at its history, and send this again only if it should replace that change.",
            )
        return None
