"""Leaves no byte of deleted content in SQLite's files. Postgres clears it out as it vacuums.

`secure_delete` zeroes a deleted row, but not the copies that SQLite left when it moved the row between pages.
Those lie in a b-tree page's gap: the unallocated space between its cell pointers and its cells. The only SQL
that clears gaps is VACUUM, which stops every writer until the whole file is rewritten. So we zero them in the
file itself. SQLite never reads a gap, so neither a reader nor a crash can be affected by the change.
"""

import os
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import Connection

from app.core.chunks import in_chunks
from app.errors import UnavailableError
from app.store.database import Database

_CHECKPOINT_TRIES = 100
_PAGES_PER_READ = 64
_PAGES_PER_TURN = 400
# From SQLite's file format: a b-tree page's kind, cell count and start of content; each kind's header size.
_PAGE_HEADER = struct.Struct(">B2xHH")
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
# Other pages start with a page number, which below this cannot be mistaken for a kind.
_MAX_PAGES = 2**25
_ZEROS = memoryview(bytes(2**16))


def purge(database: Database) -> None:
    """Call it after the deleting transaction. It reads the whole file, and holds up writers only briefly."""
    if not database.file:
        return
    descriptor = _open_for_good(database.file, database.file.stat().st_ino)
    with database.read() as connection:
        connection.detach()
        # Readers hold a checkpoint up. Waiting for them happens between turns, so that scoring goes on.
        connection.exec_driver_sql("PRAGMA busy_timeout=10")
        connection.exec_driver_sql("PRAGMA synchronous=NORMAL")  # its commits store nothing
        with _file_is_current(database, connection):
            can_tell_pages = _pages_can_be_told_apart(connection)
        if not can_tell_pages:
            _vacuum(database, connection)
            return
        size = _pragma(connection, "page_size")
        for offsets in in_chunks(list(_pages_to_clear(descriptor, size)), _PAGES_PER_TURN):
            with _file_is_current(database, connection):
                _clear_gaps(descriptor, size, offsets)
                # Any commit makes other connections drop their cached pages, which they might write back.
                connection.exec_driver_sql(f"PRAGMA user_version={_pragma(connection, 'user_version')}")
            os.fsync(descriptor)


@cache
def _open_for_good(file: Path, _inode: int) -> int:
    """Closing any descriptor of the file would drop the locks that this process's connections hold on it."""
    return os.open(file, os.O_RDWR)


@contextmanager
def _file_is_current(database: Database, connection: Connection) -> Iterator[None]:
    """A write transaction that starts with the write-ahead log empty, so that every page is in the file."""
    log = Path(f"{database.file}-wal")
    for _ in range(_CHECKPOINT_TRIES):
        with database.writers_turn():
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                # A program that is not Loanleaf does not wait for its turn, and may have just written.
                if not log.stat().st_size:
                    yield
                    connection.commit()
                    return
                connection.rollback()
        time.sleep(0.1)
    raise UnavailableError(
        "purge_blocked",
        "The data is deleted, but a long read keeps a copy in SQLite's write-ahead log. Repeat the call.",
    )


def _pages_can_be_told_apart(connection: Connection) -> bool:
    """Not in a vast file, nor if someone has turned on `auto_vacuum`, which adds another kind of page."""
    return _pragma(connection, "page_count") < _MAX_PAGES // 2 and not _pragma(connection, "auto_vacuum")


def _vacuum(database: Database, connection: Connection) -> None:
    with database.writers_turn():
        connection.exec_driver_sql("VACUUM")
    with _file_is_current(database, connection):
        pass


def _pages_to_clear(descriptor: int, size: int) -> Iterator[int]:
    """Their offsets. No lock is needed: a gap written from now on can hold only live rows."""
    pages = bytearray(size * _PAGES_PER_READ)
    offset = size  # the first page holds only the schema
    while length := os.preadv(descriptor, [pages], offset):
        for start in range(0, length, size):
            if pages[start] and _used_gap(pages, start):
                yield offset + start
        offset += length


def _clear_gaps(descriptor: int, size: int, offsets: Sequence[int]) -> None:
    for offset in offsets:
        # The page may have changed since it was picked.
        if gap := _used_gap(os.pread(descriptor, size, offset), 0):
            os.pwrite(descriptor, _ZEROS[: len(gap)], offset + gap.start)


def _used_gap(pages: bytes | bytearray, start: int) -> range | None:
    """Where the gap is in the page at `start`, unless it holds only zeros or this is no b-tree page."""
    kind, cells, content = _PAGE_HEADER.unpack_from(pages, start)
    if kind not in _HEADER_BYTES:
        return None
    gap = range(_HEADER_BYTES[kind] + 2 * cells, content or len(_ZEROS))
    return None if pages.startswith(_ZEROS[: len(gap)], start + gap.start) else gap


def _pragma(connection: Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
