"""The CPU time and memory of a process with all its descendants."""

import threading
from contextlib import suppress

import psutil


def family(pid: int) -> list[psutil.Process]:
    return [parent := psutil.Process(pid), *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    while psutil.pid_exists(pid):
        # A child that has just ended now counts in its parent's time, so the sum starts again.
        with suppress(psutil.NoSuchProcess):
            return sum(sum(each.cpu_times()[:4]) for each in family(pid))
    raise ProcessLookupError(pid)


class PeakMemory:
    """While in use, samples the resident size of the family's largest process."""

    def __init__(self, pid: int) -> None:
        self.mb = 0.0
        self._pid = pid
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def _watch(self) -> None:
        # Sampling takes milliseconds, so it must not start at once, in the way of a quick call.
        while not self._done.wait(0.2):
            with suppress(psutil.NoSuchProcess):
                self.mb = max(self.mb, *(each.memory_info().rss / 2**20 for each in family(self._pid)))

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
