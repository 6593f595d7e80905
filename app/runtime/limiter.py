"""Lets a few requests at a time do heavy work, and only so many wait."""

import asyncio

from app.errors import UnavailableError

_MAX_WAITING = 64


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

    async def __aexit__(self, *_: object) -> None:
        self._places.release()
