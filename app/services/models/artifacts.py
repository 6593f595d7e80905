"""Fitted models as stored bytes.

The start of an artifact lies in `artifacts`, with a list of the `artifact_parts` that follow. So an erasure
writes only the parts that change, in short transactions (`stage`), and then switches at once (`replace`).
"""

import hashlib
import secrets
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, insert, null, select, union_all, update

from app.core.serving.model import FORMAT_VERSION, Model, Profile
from app.errors import ConflictError, NotFoundError
from app.store.database import Database
from app.store.tables import artifact_parts, artifacts, versions

PART_BYTES = 2**19
# An old part is looked for in a new artifact by this much of its start.
_PROBE_BYTES = 256
# No content has this hash, so that a wiped artifact goes on counting as damaged.
_WIPED = "0" * 64


class Packed(NamedTuple):
    """A model as JSON, and the SHA-256 of that."""

    content: bytes
    hash: str


class Part(NamedTuple):
    id: str
    content: bytes


class Replacement(NamedTuple):
    """A changed artifact: its start, the ids of the parts after that, and those of them that are new."""

    hash: str
    start: bytes
    part_ids: list[str]
    new_parts: list[Part]


def pack(model: Model) -> Packed:
    content = orjson.dumps(model.to_artifact())
    return Packed(content, hashlib.sha256(content).hexdigest())


def load(database: Database, version_id: int) -> Model:
    return Model.from_artifact(orjson.loads(_read(database, version_id)[0].content))


def load_profile(database: Database, version_id: int) -> Profile:
    return Profile.from_artifact(orjson.loads(_read(database, version_id)[0].content))


def size(connection: Connection, version_id: int) -> int:
    """In bytes."""
    sizes = (
        select(func.sum(func.length(table.c.content))).where(table.c.version_id == version_id)
        for table in (artifacts, artifact_parts)
    )
    return sum(connection.scalar(each) or 0 for each in sizes)


def add(connection: Connection, version_id: int, packed: Packed, report: dict[str, Any]) -> None:
    """Stores a new version's model."""
    new = _cut(packed, [])
    stored = {"version_id": version_id, "report": report, "content": new.start, "part_ids": new.part_ids}
    connection.execute(insert(artifacts), stored)
    for part in new.new_parts:
        connection.execute(insert(artifact_parts), {"version_id": version_id, **part._asdict()})


def changed(database: Database, version_id: int, change: Callable[[Model], Model]) -> Replacement | None:
    """The stored model after a change, or None if that makes no difference.

    A damaged one can be neither used nor searched for a person, so it becomes empty.
    """
    try:
        old, parts = _read(database, version_id)
    except ConflictError:
        return Replacement(_WIPED, b"", [], [])
    artifact = orjson.loads(old.content)
    model = Model.from_artifact(artifact)
    unchanged = old if artifact["format"] == FORMAT_VERSION else pack(model)
    new = pack(change(model))
    return None if new.hash == unchanged.hash else _cut(new, parts)


def stage(database: Database, version_id: int, old_hash: str, new: Replacement) -> None:
    """Writes the new parts. Stops if the version no longer has the old hash."""
    unchanged = select(versions.c.id).filter_by(id=version_id, artifact_hash=old_hash)
    for part in new.new_parts:
        with database.write() as connection:
            if connection.scalar(unchanged.with_for_update(key_share=True)) is None:
                return
            staged = {"version_id": version_id, "replaces": old_hash, **part._asdict()}
            connection.execute(insert(artifact_parts), staged)


def replace(connection: Connection, version_id: int, new: Replacement) -> None:
    """Switches to a staged replacement. The caller has seen that the version still has the old hash."""
    connection.execute(update(versions).filter_by(id=version_id).values(artifact_hash=new.hash))
    stored = update(artifacts).filter_by(version_id=version_id)
    connection.execute(stored.values(content=new.start, part_ids=new.part_ids))


def discard_replaced(database: Database) -> None:
    """Removes the parts that are neither in force nor staged to replace those in force."""
    with database.read() as connection:
        # In this order, so that a part which comes into force meanwhile is not among them.
        parts = connection.execute(select(*artifact_parts.c["version_id", "id", "replaces"])).all()
        current = select(versions.c.id, versions.c.artifact_hash, artifacts.c.part_ids).join(artifacts)
        owners = connection.execute(
            current.where(versions.c.id.in_({part.version_id for part in parts}))
        ).all()
    for version_id, digest, listed in owners:
        for part in parts:
            if part.version_id == version_id and part.id not in listed and part.replaces != digest:
                with database.write() as connection:
                    connection.execute(delete(artifact_parts).filter_by(version_id=version_id, id=part.id))


def _cut(packed: Packed, old_parts: list[Part]) -> Replacement:
    """Cuts the content into parts, keeping the old ones that it still holds."""
    content, part_ids, new_parts = packed.content, [], []

    def cut_between(start: int, end: int) -> None:
        for at in range(start, end, PART_BYTES):
            new_parts.append(Part(secrets.token_hex(8), content[at : min(at + PART_BYTES, end)]))
            part_ids.append(new_parts[-1].id)

    done = 1  # so that the start is never an old part
    for part in old_parts:
        at = content.find(part.content[:_PROBE_BYTES], done)
        if at >= 0 and content.startswith(part.content, at):
            cut_between(done if part_ids else 0, at)
            part_ids.append(part.id)
            done = at + len(part.content)
    cut_between(done if part_ids else 0, len(content))
    return Replacement(packed.hash, new_parts[0].content, part_ids[1:], new_parts[1:])


def _read(database: Database, version_id: int) -> tuple[Packed, list[Part]]:
    """The artifact, and its parts after the start."""
    start = select(artifacts.c.part_ids, versions.c.artifact_hash, artifacts.c.content).join(versions)
    rest = select(null(), *artifact_parts.c["id", "content"]).where(artifact_parts.c.version_id == version_id)
    with database.read() as connection:
        # One statement, so that an erasure cannot fall between two parts.
        rows = connection.execute(union_all(start.where(versions.c.id == version_id), rest)).all()
    if (first := next((row for row in rows if row.part_ids is not None), None)) is None:
        raise NotFoundError("version_not_found", "This version has been deleted.")
    stored = {part_id: content for _, part_id, content in rows}
    parts = [Part(part_id, stored.get(part_id, b"")) for part_id in first.part_ids]
    content = b"".join([first.content, *(part.content for part in parts)])
    if hashlib.sha256(content).hexdigest() != first.artifact_hash:
        raise ConflictError(
            "artifact_damaged",
            "This version's stored model does not match its hash, so it is not used. "
            "Restore the database from a backup, or promote another version.",
        )
    return Packed(content, first.artifact_hash), parts
