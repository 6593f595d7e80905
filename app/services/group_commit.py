"""One thread commits whatever has queued, with no timer, so many requests share one flush to disk."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Connection

from app.errors import UnavailableError
from app.store.database import Database

Item = TypeVar("Item")

# Keeps a transaction short when large batches queue up.
_ITEMS_A_COMMIT = 2000


class _Waiting(NamedTuple):
    items: Sequence[Any]
    done: asyncio.Future[Sequence[Any]]


class GroupCommit(Generic[Item]):
    """`write` stores items and gives back what is now stored for each."""

    def __init__(self, database: Database, write: Callable[[Connection, list[Item]], Sequence[Item]]) -> None:
        self.is_failing = False
        self._database = database
        self._write = write
        self._capacity = database.settings.log_queue_rows
        self._queued = 0
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[_Waiting | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, items: Sequence[Item]) -> asyncio.Future[Sequence[Item]]:
        """Done once the items are durable. They are stored together or not at all."""
        if self._queued >= self._capacity:
            raise UnavailableError(
                "overloaded", "Too many predictions are waiting to be stored. Retry shortly."
            )
        self._queued += len(items)
        done = self._loop.create_future()
        self._queue.put(_Waiting(items, done))
        return done

    async def close(self) -> None:
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join)

    def _serve(self) -> None:
        while waiting := self._queue.get():
            group, size = [waiting], len(waiting.items)
            while size < _ITEMS_A_COMMIT and not self._queue.empty():
                if (waiting := self._queue.get()) is None:
                    self._queue.put(None)
                    break
                group.append(waiting)
                size += len(waiting.items)
            self._commit(group)

    def _commit(self, group: list[_Waiting]) -> None:
        result: Sequence[Item] | Exception
        try:
            with self._database.write() as connection:
                result = self._write(connection, [item for waiting in group for item in waiting.items])
        except Exception as error:
            if len(group) > 1 and not isinstance(error, UnavailableError):
                # The database refused a row: only its own request should fail.
                for waiting in group:
                    self._commit([waiting])
                return
            result = error
        self.is_failing = isinstance(result, UnavailableError)
        self._loop.call_soon_threadsafe(self._finish, group, result)

    def _finish(self, group: list[_Waiting], result: Sequence[Item] | Exception) -> None:
        start = 0
        for items, done in group:
            if done.cancelled():
                pass
            elif isinstance(result, Exception):
                done.set_exception(result)
            else:
                done.set_result(result[start : start + len(items)])
            start += len(items)
        self._queued -= start
