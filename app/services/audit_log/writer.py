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
from app.runtime.processes import Child
from app.store.database import Database

# Stores items, and gives a result for each.
Write = Callable[[Database, Connection, list[Any]], Sequence[Any]]
# The function that stores an item, the item, and how many rows that is.
Order = tuple[Write, Any, int]
Start = Callable[[Database, socket.socket], Child | None]

MAX_QUEUED_BYTES = 64 * 2**20
# These keep a transaction short when large batches queue up.
_ROWS_PER_COMMIT = 4000
_BYTES_PER_COMMIT = 8 * 2**20
# A writer that has kept an item this long is replaced. It is longer than any wait for a lock.
_STALLED_SECONDS = 8
_TICK_SECONDS = 0.5
_RESTART_PAUSE = 0.2
_LENGTH = struct.Struct("!I")
_SOCKET_BYTES = 2**22


class RefusedError(LoanleafError):
    """The database is sound, but would not take one of the items."""


def in_a_process(database: Database, channel: socket.socket) -> Child:
    with channel:
        return processes.start_companion(_serve, database, channel)


def in_a_thread(database: Database, channel: socket.socket) -> None:
    threading.Thread(target=_serve, args=(database, channel), daemon=True).start()


class LogWriter:
    def __init__(self, database: Database, start: Start) -> None:
        # Whether nothing has been stored since the last failure.
        self.is_failing = False
        self.loop = asyncio.get_running_loop()
        self._database = database
        self._start = start
        self._max_rows = database.settings.log_queue_rows
        self._queued_rows = self._queued_bytes = 0
        # Seconds for which this process has run. By the clock, a suspension would look like a stalled writer.
        self._uptime = 0.0
        self._unsent: list[bytes] = []
        # Each item's future, rows, bytes and time of arrival.
        self._waiting: deque[tuple[asyncio.Future[Any], int, int, float]] = deque()
        self._stream: asyncio.StreamWriter | None = None
        self._task = self.loop.create_task(self._keep_a_writer())

    def submit(self, write: Write, item: object, rows: int = 1) -> asyncio.Future[Any]:
        """Done once the item is durable. It is stored whole or not at all."""
        if self._queued_rows >= self._max_rows or self._queued_bytes >= MAX_QUEUED_BYTES:
            raise UnavailableError(
                "overloaded", "Too many predictions are waiting to be stored. Retry shortly."
            )
        length, order = _framed((write, item, rows))
        self._queued_rows += rows
        self._queued_bytes += len(order)
        self._waiting.append((done := self.loop.create_future(), rows, len(order), self._uptime))
        self._unsent += (length, order)
        self._send()
        return done

    async def close(self) -> None:
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    def _send(self) -> None:
        if self._unsent and self._stream and not self._stream.is_closing():
            self._stream.writelines(self._unsent)
            self._unsent = []

    async def _keep_a_writer(self) -> None:
        while True:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._watch_for_stall())
                    group.create_task(self._run_a_writer())
            except ExceptionGroup as errors:
                logs.failure("log_writer_lost", errors.exceptions[0])
            self._unsent = []
            lost = UnavailableError("writer_lost", "It is not known whether this was stored. Retry shortly.")
            self._finish([lost] * len(self._waiting))
            await asyncio.sleep(_RESTART_PAUSE)

    async def _watch_for_stall(self) -> None:
        while not self._waiting or self._uptime - self._waiting[0][-1] < _STALLED_SECONDS:
            await asyncio.sleep(_TICK_SECONDS)
            self._uptime += _TICK_SECONDS
        raise TimeoutError

    async def _run_a_writer(self) -> None:
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        replies, stream = await asyncio.open_unix_connection(sock=ours)
        process = None
        try:
            process = await asyncio.to_thread(self._start, self._database, theirs)
            self._stream = stream
            self._send()
            while True:
                (length,) = _LENGTH.unpack(await replies.readexactly(_LENGTH.size))
                self._finish(pickle.loads(await replies.readexactly(length)))
        finally:
            self._stream = None
            stream.transport.abort()
            # A stalled writer may hold the lock, and must not store later what has been answered with 503.
            if self._waiting and process and process.is_alive():
                process.kill()

    def _finish(self, results: list[Any]) -> None:
        for result in results:
            done, rows, size, _ = self._waiting.popleft()
            self._queued_rows -= rows
            self._queued_bytes -= size
            self.is_failing = isinstance(result, UnavailableError) or (self.is_failing and not rows)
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
        """One order, and as many of those behind it as suit one commit."""
        orders: list[Order] = []
        rows = size = 0
        while not orders or (rows < _ROWS_PER_COMMIT and size < _BYTES_PER_COMMIT and more.poll(0)):
            (length,) = _LENGTH.unpack(channel.recv(_LENGTH.size, socket.MSG_WAITALL))
            orders.append(pickle.loads(channel.recv(length, socket.MSG_WAITALL)))
            rows, size = rows + orders[-1][-1], size + length
        return orders

    channel.setblocking(True)
    more = select.poll()
    more.register(channel, select.POLLIN)
    hung_up = suppress(struct.error, EOFError, pickle.UnpicklingError, ConnectionError)
    with channel, closing(database.for_heavy_writing()) as database, hung_up:
        while True:
            results = _commit(database, receive())
            # What queued up during an outage has already waited as long, so it is refused without a try.
            while isinstance(results[-1], UnavailableError) and more.poll(0):
                results += [results[-1]] * len(receive())
            channel.sendall(b"".join(_framed(results)))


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
