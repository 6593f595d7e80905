"""Whether this process could store a prediction now."""

import secrets

from sqlalchemy import delete, insert, select

from app.services.scoring.entrance import Scoring
from app.store.tables import models, uploads
from app.store.types import now

_PROBE_BYTES = 2**18


def check_ready(scoring: Scoring) -> None:
    """Raises UnavailableError. A full disk still reads, so after a failed commit only a write is proof."""
    with scoring.database.read() as connection:
        connection.execute(select(models.c.id).limit(1))
    if scoring.writer.is_failing:
        probe = {"id": secrets.token_hex(16), "part": 0}
        with scoring.database.write() as connection:
            content = secrets.token_bytes(_PROBE_BYTES)
            connection.execute(insert(uploads).values(**probe, created_at=now(), content=content))
        with scoring.database.write() as connection:
            connection.execute(delete(uploads).filter_by(**probe))
        scoring.writer.is_failing = False
