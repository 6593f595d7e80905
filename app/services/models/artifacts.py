"""Fitted models as stored bytes.

The start of an artifact lies in `artifacts` and the rest, if it is long, in `artifact_parts`. So an erasure
can write a large replacement in short transactions (`stage`) and then switch to it at once (`replace`).
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, insert, literal, select, union_all, update

from app.core.serving.model import FORMAT_VERSION, Model, Profile
from app.errors import ConflictError, NotFoundError
from app.store.bulk import insert_if_new
from app.store.database import Database
from app.store.tables import artifact_parts, artifacts, versions

PART_BYTES = 2**19
# No content has this hash, so that a wiped artifact goes on counting as damaged.
_WIPED = "0" * 64


class Packed(NamedTuple):
    """A model as JSON, and the SHA-256 of that."""

    content: bytes
    hash: str


def pack(model: Model) -> Packed:
    content = orjson.dumps(model.to_artifact())
    return Packed(content, hashlib.sha256(content).hexdigest())


def load(database: Database, version_id: int) -> Model:
    return Model.from_artifact(_read(database, version_id))


def load_profile(database: Database, version_id: int) -> Profile:
    return Profile.from_artifact(_read(database, version_id))


def changed(database: Database, version_id: int, change: Callable[[Model], Model]) -> Packed | None:
    """The stored model after a change, or None if that makes no difference.

    A damaged one can be neither used nor searched for a person, so it becomes empty.
    """
    try:
        content, digest = _content(database, version_id)
    except ConflictError:
        return Packed(b"", _WIPED)
    artifact = orjson.loads(content)
    model = Model.from_artifact(artifact)
    if artifact["format"] < FORMAT_VERSION:
        digest = pack(model).hash
    packed = pack(change(model))
    return None if packed.hash == digest else packed


def size(connection: Connection, version_id: int) -> int:
    """In bytes."""
    parts = _parts(version_id).subquery()
    return int(connection.scalar(select(func.sum(func.length(parts.c.content)))) or 0)


def add(connection: Connection, version_id: int, packed: Packed, report: dict[str, Any]) -> None:
    """Stores a new version's model."""
    start = packed.content[:PART_BYTES]
    connection.execute(insert(artifacts).values(version_id=version_id, report=report, content=start))
    for part in range(1, _part_count(packed)):
        _insert_part(connection, version_id, packed, part, replaces=None)


def stage(database: Database, version_id: int, old_hash: str, packed: Packed) -> None:
    """Writes all but the start of a replacement. Stops if the version no longer has the old hash."""
    unchanged = select(versions.c.id).filter_by(id=version_id, artifact_hash=old_hash)
    for part in range(1, _part_count(packed)):
        with database.write() as connection:
            if connection.scalar(unchanged.with_for_update(key_share=True)) is None:
                return
            _insert_part(connection, version_id, packed, part, old_hash)


def replace(connection: Connection, version_id: int, packed: Packed) -> None:
    """Switches to a staged replacement. The caller has seen that the version still has the old hash."""
    connection.execute(update(versions).filter_by(id=version_id).values(artifact_hash=packed.hash))
    start = packed.content[:PART_BYTES]
    connection.execute(update(artifacts).filter_by(version_id=version_id).values(content=start))


def discard_replaced(database: Database) -> None:
    """Removes the parts that are neither in force nor staged to replace those in force."""
    parts, current = artifact_parts.c, versions.c.artifact_hash
    spent = select(parts.version_id, parts.hash, parts.part).join(versions, versions.c.id == parts.version_id)
    with database.read() as connection:
        keys = connection.execute(
            spent.where(parts.hash != current, parts.replaces.is_distinct_from(current))
        )
        found = keys.all()
    for key in found:
        with database.write() as connection:
            connection.execute(delete(artifact_parts).filter_by(**key._asdict()))


def _part_count(packed: Packed) -> int:
    return -(-len(packed.content) // PART_BYTES)


def _insert_part(
    connection: Connection, version_id: int, packed: Packed, part: int, replaces: str | None
) -> None:
    content = packed.content[part * PART_BYTES : (part + 1) * PART_BYTES]
    row = {"version_id": version_id, "hash": packed.hash, "part": part, "replaces": replaces}
    connection.execute(insert_if_new(connection, artifact_parts), {**row, "content": content})


def _parts(version_id: int) -> Any:
    """One statement, so that an erasure cannot fall between two parts."""
    current = select(versions.c.artifact_hash).filter_by(id=version_id).scalar_subquery()
    start = select(literal(0).label("part"), current.label("hash"), artifacts.c.content)
    rest = select(*artifact_parts.c["part", "hash", "content"]).where(artifact_parts.c.hash == current)
    return union_all(
        start.where(artifacts.c.version_id == version_id),
        rest.where(artifact_parts.c.version_id == version_id),
    )


def _read(database: Database, version_id: int) -> Any:
    return orjson.loads(_content(database, version_id).content)


def _content(database: Database, version_id: int) -> Packed:
    with database.read() as connection:
        parts = sorted(connection.execute(_parts(version_id)))
    if not parts:
        raise NotFoundError("version_not_found", "This version has been deleted.")
    content = b"".join(part.content for part in parts)
    if hashlib.sha256(content).hexdigest() != parts[0].hash:
        raise ConflictError(
            "artifact_damaged",
            "This version's stored model does not match its hash, so it is not used. "
            "Restore the database from a backup, or promote another version.",
        )
    return Packed(content, parts[0].hash)
