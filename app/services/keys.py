"""API keys, and the page sessions opened with them."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import get_args

from sqlalchemy import delete, func, insert, select, update

from app.errors import ForbiddenError, NotFoundError, UnauthorizedError
from app.runtime.ttl_cache import wait_out_caches
from app.schemas.common import Page, PageQuery
from app.schemas.keys import Key, KeyRequest, NewKey, Role
from app.services.paging import page_of
from app.store.database import Database
from app.store.tables import api_keys, sessions
from app.store.types import now, to_micros

_SESSION_LIFETIME = timedelta(hours=12)
# An analyst builds the models and an underwriter overrules them, so neither includes the other.
_INCLUDES: dict[Role, set[Role]] = {
    "scorer": {"scorer"},
    "underwriter": {"scorer", "underwriter"},
    "analyst": {"scorer", "analyst"},
    "admin": set(get_args(Role)),
}


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return role in _INCLUDES[self.role]

    def require(self, role: Role, action: str = "This") -> None:
        if not self.may(role):
            raise ForbiddenError(
                "forbidden", f"{action} needs the {role} role; this key has the {self.role} role."
            )

    def authorship(self) -> dict[str, object]:
        return {"created_at": now(), "created_by": self.name}


COMMAND_LINE = Caller("command-line", "admin")


def create_key(database: Database, request: KeyRequest, caller: Caller) -> NewKey:
    secret = f"ll_{secrets.token_urlsafe(32)}"
    values = {**request.model_dump(), "hash": _hash(secret), **caller.authorship()}
    with database.write() as connection:
        row = connection.execute(insert(api_keys).values(values).returning(api_keys)).one()
    return NewKey(**row._asdict(), key=secret)


def list_keys(database: Database, query: PageQuery) -> Page[Key]:
    with database.read() as connection:
        return page_of(connection, select(api_keys), api_keys.c.id, query, lambda row: Key(**row._asdict()))


def revoke_key(database: Database, key_id: int) -> None:
    revocation = update(api_keys).values(revoked_at=func.coalesce(api_keys.c.revoked_at, to_micros(now())))
    with database.write() as connection:
        if not connection.execute(revocation.where(api_keys.c.id == key_id)).rowcount:
            raise NotFoundError("key_not_found", f"There is no key {key_id}.")
    wait_out_caches()


def any_key_works(database: Database) -> bool:
    with database.read() as connection:
        stored = connection.scalar(select(api_keys.c.id).where(api_keys.c.revoked_at.is_(None)).limit(1))
    return bool(stored or database.settings.admin_key)


def authenticate(database: Database, secret: str) -> Caller:
    return _holder(database, _hash(secret))


def open_session(database: Database, secret: str) -> str:
    """A token for a cookie, which keeps the key itself out of the browser."""
    authenticate(database, secret)
    token = secrets.token_urlsafe(32)
    session = {"hash": _hash(token), "key_hash": _hash(secret), "expires_at": now() + _SESSION_LIFETIME}
    with database.write() as connection:
        connection.execute(insert(sessions).values(session))
    return token


def resume_session(database: Database, token: str) -> Caller:
    live = select(sessions.c.key_hash).where(sessions.c.hash == _hash(token), sessions.c.expires_at > now())
    with database.read() as connection:
        key_hash = connection.scalar(live)
    return _holder(database, key_hash or "")


def close_session(database: Database, token: str) -> None:
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.hash == _hash(token)))
    wait_out_caches()


def _holder(database: Database, key_hash: str) -> Caller:
    admin_key = database.settings.admin_key
    if admin_key and secrets.compare_digest(key_hash, _hash(admin_key.get_secret_value())):
        return Caller("admin", "admin")
    with database.read() as connection:
        row = connection.execute(select(api_keys).where(api_keys.c.hash == key_hash)).first()
    if row is None or row.revoked_at:
        raise UnauthorizedError("invalid_key", "This key is unknown or revoked. Ask an admin for a new one.")
    return Caller(row.name, row.role)


def _hash(secret: str) -> str:
    # Keys are long and random, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
