"""What the log's writer stores in one commit: new predictions, and their requests' idempotency keys."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.services import idempotency
from app.services.audit_log import blocks
from app.services.audit_log.blocks import NewBlock
from app.services.idempotency import Reservation
from app.store.database import Database


class Recording(NamedTuple):
    """Predictions that were scored together."""

    blocks: list[NewBlock]
    # Each with the rows of its request, which are left out if an earlier request holds the key.
    reservations: Sequence[tuple[Reservation, Sequence[int]]]
    # A retry meets the blocks of its first attempt, and leaves them as they are.
    is_retry: bool


def store(database: Database, connection: Connection, recordings: list[Recording]) -> list[list[bool]]:
    """For each recording, whether each of its reservations got its key."""
    wanted = [reservation for each in recordings for reservation, _ in each.reservations]
    answers = iter(idempotency.reserve(database, connection, wanted) if wanted else ())
    granted = [[next(answers) for _ in each.reservations] for each in recordings]
    new: dict[bool, list[NewBlock]] = {False: [], True: []}
    for recording, own in zip(recordings, granted, strict=True):
        new[recording.is_retry] += recording.blocks if all(own) else _without_repeats(recording, own)
    for is_retry, each in new.items():
        blocks.insert(connection, each, if_absent=is_retry)
    return granted


def _without_repeats(recording: Recording, granted: list[bool]) -> list[NewBlock]:
    pairs = zip(recording.reservations, granted, strict=True)
    repeated = {row for (_, rows), is_granted in pairs if not is_granted for row in rows}
    return [rest for block in recording.blocks if (rest := block.without(repeated)).rows != "[]"]
