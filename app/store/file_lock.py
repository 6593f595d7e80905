"""An exclusive lock on a file, with a limit on the wait. Waiters are woken at once, and never poll."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

from app.store.engines import OWNER_ONLY

# One thread of a process at a time waits for a file, so a stuck holder cannot use up threads and descriptors.
_QUEUES: dict[str, threading.Lock] = {}


@contextmanager
def locked(path: str, seconds: float) -> Iterator[None]:
    """Raises TimeoutError."""
    deadline = time.monotonic() + seconds
    queue = _QUEUES.setdefault(path, threading.Lock())
    if not queue.acquire(timeout=seconds):
        raise TimeoutError
    with ExitStack() as held:
        held.callback(queue.release)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, OWNER_ONLY)
        held.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _wait_for(descriptor, deadline, held)
        yield


def _wait_for(descriptor: int, deadline: float, held: ExitStack) -> None:
    """flock has no time limit, so a thread waits in it. If we give up, that thread lets go when it wakes."""
    granted: Future[None] = Future()

    def wait() -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError as error:
            granted.set_exception(error)
        else:
            granted.set_result(None)

    threading.Thread(target=wait, daemon=True).start()
    try:
        granted.result(deadline - time.monotonic())
    except BaseException:
        abandoned = held.pop_all()
        granted.add_done_callback(lambda _: abandoned.close())
        raise
