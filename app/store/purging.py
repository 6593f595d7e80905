"""Leaves no byte of deleted content in SQLite's files. Postgres clears it out as it vacuums."""

import struct
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from app.errors import UnavailableError
from app.store.database import PAGE_BYTES, Database

# A shorter value matches by chance, and singles nobody out.
_SHORTEST_VALUE = 6
_CHECKPOINT_TRIES = 50
_FRAGMENT_BYTES = 16
# From SQLite's file format: a b-tree page's kind, cell count and start of content; each kind's header size.
_PAGE_HEADER = struct.Struct(">B2xHH")
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}


def fragments(content: bytes) -> list[bytes]:
    """For content in which no value can be read: pieces by which to know a stray copy of it.

    Only the start of a long row lies in a page that it shares.
    """
    return [
        content[at : at + _FRAGMENT_BYTES]
        for at in range(0, min(len(content), PAGE_BYTES) - _FRAGMENT_BYTES + 1, _FRAGMENT_BYTES)
    ]


def purge(database: Database, erased: Collection[bytes]) -> None:
    """The process must have no other connection in use.

    `secure_delete` has zeroed the deleted rows, but not the copies that SQLite sometimes leaves in a page's
    unused middle when it moves rows. Only VACUUM clears those, and writers wait for it, so it is run only if
    such a copy holds one of the erased values.
    """
    if not database.file:
        return
    _empty_write_ahead_log(database)
    # Closing any handle on the file drops the locks that this process's connections hold on it.
    database.close()
    leftovers = b"".join(_unused_parts(database.file))
    if any(value in leftovers for value in erased if len(value) >= _SHORTEST_VALUE):
        with database.read() as connection, database.writers_turn():
            connection.exec_driver_sql("VACUUM")
        _empty_write_ahead_log(database)


def _empty_write_ahead_log(database: Database) -> None:
    with database.read() as connection:
        connection.detach()
        # Readers hold a checkpoint up. Waiting for them happens between turns, so that scoring goes on.
        connection.exec_driver_sql("PRAGMA busy_timeout=20")
        for _ in range(_CHECKPOINT_TRIES):
            with database.writers_turn():
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                    return
            time.sleep(0.2)
    raise UnavailableError(
        "purge_blocked",
        "The data is deleted, but a long read keeps a copy in SQLite's write-ahead log. Repeat the call.",
    )


def _unused_parts(file: Path) -> Iterator[bytes]:
    with file.open("rb", buffering=2**20) as pages:
        size = int.from_bytes(pages.read(18)[16:])
        pages.seek(size)  # the first page holds only the schema
        while len(page := pages.read(size)) == size:
            kind, cells, content = _PAGE_HEADER.unpack_from(page)
            if kind in _HEADER_BYTES:
                unused = page[_HEADER_BYTES[kind] + 2 * cells : content]
                if unused != bytes(len(unused)):
                    yield unused
