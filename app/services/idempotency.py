"""Idempotency keys. The first request with a key reserves it for its result, which every retry is given."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select

from app.errors import InvalidError
from app.services.keys import Caller
from app.store.bulk import insert_values
from app.store.database import Database
from app.store.tables import idempotency_keys
from app.store.types import now, to_json, to_micros

MAX_KEY_LENGTH = 255

_COLUMNS = ("id", "request_hash", "claim", "expires_at")
_REPLACING = ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS[1:])


class IdempotencyKey(NamedTuple):
    """Hashes of a caller's key, and of the request that it came with."""

    id: str
    request_hash: str


# A key, and the few values that identify its request's result.
Reservation = tuple[IdempotencyKey, Sequence[int | str | None]]


def key_for(caller: Caller, header: str, *request: object) -> IdempotencyKey:
    if not 0 < len(header) <= MAX_KEY_LENGTH:
        raise InvalidError("invalid_request", f"Idempotency-Key must have 1 to {MAX_KEY_LENGTH} characters.")
    return IdempotencyKey(_hash(caller.name, header), _hash(*request))


def reserve(database: Database, connection: Connection, reservations: Sequence[Reservation]) -> list[bool]:
    """Whether each got its key. One that another holds, and that has not expired, is left as it is."""
    lifetime = round(database.settings.idempotency_hours * 3600e6)
    expires_at = to_micros(now()) + lifetime
    first = {
        key.id: (key.id, key.request_hash, to_json(result), expires_at) for key, result in reservations[::-1]
    }
    unless_held = (
        f"ON CONFLICT (id) DO UPDATE SET {_REPLACING} "
        f"WHERE {idempotency_keys.name}.expires_at < excluded.expires_at - {lifetime} RETURNING id"
    )
    # One order in every process, so that they cannot deadlock.
    stored = insert_values(connection, idempotency_keys, _COLUMNS, sorted(first.values()), unless_held)
    granted = {key_id: True for (key_id,) in stored}
    return [granted.pop(key.id, False) for key, _ in reservations]


def reserved_for(connection: Connection, key: IdempotencyKey) -> list[Any] | None:
    """What identifies the result of the first request with this key, if there has been one."""
    held = select(idempotency_keys).filter_by(id=key.id).where(idempotency_keys.c.expires_at >= now())
    if (row := connection.execute(held).first()) and row.request_hash != key.request_hash:
        raise InvalidError(
            "idempotency_key_reused",
            "This Idempotency-Key was used with another request. Use a new key for each request.",
        )
    return row.claim if row else None


def release(connection: Connection, key: IdempotencyKey) -> None:
    """A request that failed does not use up its key."""
    connection.execute(delete(idempotency_keys).filter_by(**key._asdict()))


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
