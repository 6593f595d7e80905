"""Fitted models as stored bytes."""

import hashlib
from typing import Any, NamedTuple

import orjson
from sqlalchemy import select

from app.core.serving.model import Model, Profile
from app.errors import NotFoundError
from app.store.database import Database
from app.store.tables import artifacts


class Packed(NamedTuple):
    content: bytes
    hash: str


def pack(model: Model) -> Packed:
    content = orjson.dumps(model.to_artifact())
    return Packed(content, hashlib.sha256(content).hexdigest())


def load(database: Database, version_id: int) -> Model:
    return Model.from_artifact(_read(database, version_id))


def load_profile(database: Database, version_id: int) -> Profile:
    return Profile.from_artifact(_read(database, version_id))


def _read(database: Database, version_id: int) -> Any:
    with database.read() as connection:
        content: bytes | None = connection.scalar(
            select(artifacts.c.content).filter_by(version_id=version_id)
        )
    if content is None:
        raise NotFoundError("version_not_found", "This version has been deleted.")
    return orjson.loads(content)
