"""Lets a few requests at a time do heavy work, and only so many wait."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from app.errors import UnavailableError

_MAX_WAITING = 64

# Awaited when the current request gets its place. It raises if the request has lost its right meanwhile.
admission_check: ContextVar[Callable[[], Awaitable[object]]] = ContextVar("admission_check")


class Limiter:
    def __init__(self, width: int) -> None:
        self._places = asyncio.Semaphore(width)
        self._waiting = 0

    async def __aenter__(self) -> None:
        if self._waiting >= _MAX_WAITING:
            raise UnavailableError("overloaded", "Too many heavy requests are waiting. Retry shortly.")
        self._waiting += 1
        try:
            await self._places.acquire()
        finally:
            self._waiting -= 1
        try:
            if check := admission_check.get(None):
                await check()
        except BaseException:
            self._places.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._places.release()
