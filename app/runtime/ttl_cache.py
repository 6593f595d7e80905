"""Keys and aliases are remembered for a moment, and whatever changes them waits that moment out.

So once a change has been answered it holds in every process, with no messages between them.
"""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_MOMENT = 0.25


def wait_out_caches() -> None:
    time.sleep(_MOMENT * 1.05)


class TtlCache(Generic[K, V]):
    """Callers that arrive together share one read. Failures are not remembered."""

    def __init__(self, read: Callable[[K], V]) -> None:
        self._read = read
        self._reads: dict[K, asyncio.Future[V]] = {}
        self._expires = 0.0

    def get(self, key: K) -> asyncio.Future[V]:
        now = time.monotonic()
        if now >= self._expires:
            self._reads = {}
            self._expires = now + _MOMENT
        reading = self._reads.get(key)
        if reading is None or (reading.done() and reading.exception()):
            reading = self._reads[key] = asyncio.get_running_loop().run_in_executor(None, self._read, key)
        return reading if reading.done() else asyncio.shield(reading)
