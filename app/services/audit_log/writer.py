"""One writer commits whatever has queued, with no timer, so many requests share one flush to disk.

In a web process the writer is a process of its own: a thread would wait for the GIL several times a commit,
and so get to work only while no request was being served.
"""

import asyncio
import pickle
import select
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection

from app import logs
from app.errors import LoanleafError, UnavailableError
from app.runtime import processes
from app.store.database import Database

# Stores items, and gives a result for each.
Write = Callable[[Database, Connection, list[Any]], Sequence[Any]]
# The function that stores an item, the item, and how many rows that is.
Order = tuple[Write, Any, int]
Start = Callable[[Database, socket.socket], None]

# Keeps a transaction short when large batches queue up.
_ROWS_PER_COMMIT = 4000
_LENGTH = struct.Struct("!I")
_SOCKET_BYTES = 2**22


class RefusedError(LoanleafError):
    """The database is sound, but would not take one of the items."""


def in_a_process(database: Database, channel: socket.socket) -> None:
    with channel:
        processes.start_companion(_serve, database, channel)


def in_a_thread(database: Database, channel: socket.socket) -> None:
    threading.Thread(target=_serve, args=(database, channel), daemon=True).start()


class LogWriter:
    def __init__(self, database: Database, start: Start) -> None:
        self.is_failing = False
        self._database = database
        self._start = start
        self._capacity = database.settings.log_queue_rows
        self._loop = asyncio.get_running_loop()
        self._queued = 0
        self._unsent: list[Order] = []
        self._waiting: deque[tuple[int, asyncio.Future[Any]]] = deque()
        self._stream: asyncio.StreamWriter | None = None
        self._task = self._loop.create_task(self._keep_a_writer())

    def submit(self, write: Write, item: object, rows: int = 1) -> asyncio.Future[Any]:
        """Done once the item is durable. It is stored whole or not at all."""
        if self._queued >= self._capacity:
            raise UnavailableError(
                "overloaded", "Too many predictions are waiting to be stored. Retry shortly."
            )
        self._queued += rows
        self._waiting.append((rows, done := self._loop.create_future()))
        self._unsent.append((write, item, rows))
        self._send()
        return done

    async def close(self) -> None:
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    def _send(self) -> None:
        if self._unsent and self._stream and not self._stream.is_closing():
            self._stream.writelines(_framed(self._unsent))
            self._unsent = []

    async def _keep_a_writer(self) -> None:
        while True:
            ours, theirs = socket.socketpair()
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
            replies, stream = await asyncio.open_unix_connection(sock=ours)
            try:
                await asyncio.to_thread(self._start, self._database, theirs)
                self._stream = stream
                self._send()
                while True:
                    (length,) = _LENGTH.unpack(await replies.readexactly(_LENGTH.size))
                    self._finish(pickle.loads(await replies.readexactly(length)))
            except (EOFError, OSError) as error:
                logs.failure("log_writer_lost", error)
                self._unsent = []
                lost = UnavailableError(
                    "writer_lost", "It is not known whether this was stored. Retry shortly."
                )
                self._finish([lost] * len(self._waiting))
            finally:
                self._stream = None
                stream.close()
            await asyncio.sleep(0.1)

    def _finish(self, results: list[Any]) -> None:
        for result in results:
            count, done = self._waiting.popleft()
            self._queued -= count
            self.is_failing = isinstance(result, UnavailableError)
            if done.cancelled():
                continue
            if isinstance(result, LoanleafError):
                done.set_exception(result)
            else:
                done.set_result(result)


def _framed(message: object) -> tuple[bytes, bytes]:
    content = pickle.dumps(message)
    return _LENGTH.pack(len(content)), content


def _serve(database: Database, channel: socket.socket) -> None:
    """The writer. It ends when the other side hangs up."""

    def receive() -> list[Order]:
        (length,) = _LENGTH.unpack(channel.recv(_LENGTH.size, socket.MSG_WAITALL))
        orders: list[Order] = pickle.loads(channel.recv(length, socket.MSG_WAITALL))
        return orders

    channel.setblocking(True)
    more = select.poll()
    more.register(channel, select.POLLIN)
    with channel, closing(database.for_heavy_writing()) as database, suppress(struct.error, ConnectionError):
        while orders := receive():
            while more.poll(0) and sum(rows for _, _, rows in orders) < _ROWS_PER_COMMIT:
                orders += receive()
            channel.sendall(b"".join(_framed(_commit(database, orders))))


def _commit(database: Database, orders: list[Order]) -> list[Any]:
    merged: dict[Write, list[Any]] = {}
    for write, item, _ in orders:
        merged.setdefault(write, []).append(item)
    try:
        with database.write() as connection:
            # Every writer takes its locks in one order, so that two of them cannot deadlock.
            written = {
                write: iter(write(database, connection, merged[write]))
                for write in sorted(merged, key=attrgetter("__name__"))
            }
    except UnavailableError as error:
        logs.failure("commit_failed", error.__cause__ or error)
        return [error] * len(orders)
    except Exception as error:
        if len(orders) > 1:
            # The database refused a row, and only its own request should fail.
            return [result for order in orders for result in _commit(database, [order])]
        logs.failure("commit_failed", error)
        return [RefusedError("not_stored", "The database refused to store this. The log has the cause.")]
    return [next(written[write]) for write, _, _ in orders]
