"""Files on their way to a worker. They go through the database, the only state that machines share."""

import hashlib
import io
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from typing import BinaryIO, cast

from sqlalchemy import delete, func, insert, select

from app.importing import Limits
from app.runtime.scratch import scratch_file
from app.services.jobs.queue import UNFINISHED
from app.store.database import Database
from app.store.tables import jobs, uploads
from app.store.types import now

_PART_BYTES = 2**20
# An upload that no job owns and that has not grown for this long was cut off by a crash.
_ORPHAN_AGE = timedelta(minutes=2)


def limits(database: Database) -> Limits:
    settings = database.settings
    return Limits(settings.max_upload_bytes, settings.max_rows, settings.max_columns)


def digest(file: BinaryIO, suffix: str = "") -> str:
    file.seek(0)
    content = hashlib.file_digest(cast("io.BufferedReader", file), "sha256")
    content.update(suffix.encode())
    file.seek(0)
    return content.hexdigest()


@contextmanager
def stored(database: Database, file: BinaryIO) -> Iterator[str]:
    """Stores the file and gives the upload's id. If the block fails, the upload is removed."""
    upload_id = secrets.token_hex(16)
    file.seek(0)
    try:
        for part, content in enumerate(iter(lambda: file.read(_PART_BYTES), b"")):
            with database.write() as connection:
                connection.execute(
                    insert(uploads), {"id": upload_id, "part": part, "created_at": now(), "content": content}
                )
        yield upload_id
    except BaseException:
        discard(database, upload_id)
        raise


@contextmanager
def fetched(database: Database, upload_id: str) -> Iterator[BinaryIO]:
    with scratch_file() as file:
        for part in count():
            with database.read() as connection:
                content = connection.scalar(select(uploads.c.content).filter_by(id=upload_id, part=part))
            if content is None:
                break
            file.write(content)
        file.seek(0)
        yield file


def discard(database: Database, upload_id: str) -> None:
    with database.read() as connection:
        parts = connection.scalars(select(uploads.c.part).filter_by(id=upload_id)).all()
    for part in parts:
        with database.write() as connection:
            connection.execute(delete(uploads).filter_by(id=upload_id, part=part))


def discard_spent(database: Database) -> None:
    """Removes the uploads whose job has ended, and those that never got one."""
    newest = select(uploads.c.id, func.max(uploads.c.created_at)).group_by(uploads.c.id)
    with database.read() as connection:
        ages = {upload_id: now() - moment for upload_id, moment in connection.execute(newest)}
        owners = select(jobs.c.upload_id, jobs.c.status).where(jobs.c.upload_id.in_(ages))
        statuses = dict(connection.execute(owners).all())
    for upload_id, age in ages.items():
        if statuses[upload_id] not in UNFINISHED if upload_id in statuses else age > _ORPHAN_AGE:
            discard(database, upload_id)
