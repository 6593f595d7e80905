"""The first request with a key stores a claim, which fixes its result; every retry is given that claim."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select

from app.errors import InvalidError
from app.services.keys import Caller
from app.store.bulk import insert_if_new
from app.store.database import Database
from app.store.tables import idempotency_keys
from app.store.types import now

MAX_KEY_LENGTH = 255


class Ticket(NamedTuple):
    """A caller's key, and the request that it came with."""

    id: str
    request_hash: str


class Claim(NamedTuple):
    ticket: Ticket
    value: list[Any]

    def granted_to(self, ticket: Ticket) -> list[Any]:
        if ticket != self.ticket:
            raise InvalidError(
                "idempotency_key_reused",
                "This Idempotency-Key was used with another request. Use a new key for each request.",
            )
        return self.value


def ticket_for(caller: Caller, key: str, *request: object) -> Ticket:
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InvalidError("invalid_request", f"Idempotency-Key must have 1 to {MAX_KEY_LENGTH} characters.")
    return Ticket(_hash(caller.name, key), _hash(*request))


def stake(database: Database, connection: Connection, claims: Sequence[Claim]) -> list[Claim]:
    """For each claim, the one that holds its key: itself, or an earlier one."""
    ids = idempotency_keys.c.id.in_([claim.ticket.id for claim in claims])
    expires_at = now() + timedelta(hours=database.settings.idempotency_hours)
    # One order in every process, so that they cannot deadlock.
    rows = [
        {**claim.ticket._asdict(), "claim": claim.value, "expires_at": expires_at}
        for claim in sorted(claims, key=lambda claim: claim.ticket.id)
    ]
    connection.execute(delete(idempotency_keys).where(ids, idempotency_keys.c.expires_at < now()))
    connection.execute(insert_if_new(connection, idempotency_keys).values(rows))
    held = {
        row.id: Claim(Ticket(row.id, row.request_hash), row.claim)
        for row in connection.execute(select(idempotency_keys).where(ids))
    }
    return [held.get(claim.ticket.id, claim) for claim in claims]


def release(connection: Connection, ticket: Ticket) -> None:
    """A request that failed does not use up its key."""
    connection.execute(delete(idempotency_keys).filter_by(**ticket._asdict()))


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
