"""Counts that add up over a server's web processes. The supervisor keeps the totals, in memory.

Prometheus's own way is to map files in TMPDIR, which a cleaner removes and a full disk turns into SIGBUS.
"""

import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from app.errors import UnavailableError

Counts = Mapping[Any, float]

_ANSWER_SECONDS = 5


class Totals:
    def __init__(self) -> None:
        self._totals: dict[Any, float] = {}
        self._lock = threading.Lock()

    def add(self, counts: Counts) -> None:
        with self._lock:
            for key, count in counts.items():
                self._totals[key] = self._totals.get(key, 0) + count

    def read(self) -> Counts:
        with self._lock:
            return self._totals.copy()

    def open_channel(self) -> Connection:
        """For another process's `RemoteTotals`."""
        ours, theirs = Pipe()
        threading.Thread(target=self._serve, args=(ours,), daemon=True).start()
        return theirs

    def _serve(self, channel: Connection) -> None:
        with channel, suppress(EOFError, OSError):
            while True:
                if (counts := channel.recv()) is None:
                    channel.send(self.read())
                else:
                    self.add(counts)


class RemoteTotals:
    """One thread does the talking, so that the event loop never waits for the other process."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._thread = ThreadPoolExecutor(1)

    def add(self, counts: Counts) -> None:
        self._thread.submit(self._channel.send, counts)

    def read(self) -> Counts:
        try:
            return self._thread.submit(self._ask).result(_ANSWER_SECONDS)
        except TimeoutError:
            raise UnavailableError("overloaded", "The server's main process does not answer.") from None

    def _ask(self) -> Counts:
        self._channel.send(None)
        counts: Counts = self._channel.recv()
        return counts


# A supervised process replaces this as it starts.
totals: Totals | RemoteTotals = Totals()
