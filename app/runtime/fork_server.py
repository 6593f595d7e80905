"""A fork server: an idle process that has the code loaded, and forks a child on request.

That of `multiprocessing` starts as a fresh interpreter, and so does that of each of its children. This one
can start as a copy of its parent, so a whole server imports the code once and shares the memory.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import NoReturn

from app import logs

_MAX_DESCRIPTORS = 16


def copy_of_this_process(requests: socket.socket) -> int:
    """Gives the server's pid. This process must have no database connection, event loop or busy thread."""
    return _fork(lambda: serve(requests), keep=[requests.fileno()])


def fresh_interpreter(requests: socket.socket, modules: Iterable[str]) -> int:
    """Gives the server's pid. It takes a second to import the modules, but is safe at any time."""
    command = [sys.executable, "-P", "-m", __name__, *modules]
    as_stdin = [(os.POSIX_SPAWN_DUP2, requests.fileno(), 0)]
    return os.posix_spawn(sys.executable, command, os.environ, file_actions=as_stdin)


def serve(requests: socket.socket) -> None:
    """Returns when the other end is closed, and its children end with it.

    A request is a list of descriptors. On the first, the server sends the child's pid and later its exit
    code, and the child receives the function that it calls with the others.
    """
    # These reach the whole process group, and the top process alone decides how to stop.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    lifeline, _held_until_exit = os.pipe()
    channels: dict[int, Connection] = {}
    while True:
        if woken in wait([requests, woken]):
            os.read(woken, 4096)
            _report_exits(channels)
            continue
        message, descriptors, _, _ = socket.recv_fds(requests, 1, _MAX_DESCRIPTORS)
        if not message:
            return
        # If it fails, the channel closes with no pid on it.
        with suppress(OSError, IndexError):
            pid, channel = _start_child(lifeline, descriptors[0], descriptors[1:])
            channels[pid] = channel
            channel.send(pid)


def _start_child(lifeline: int, first: int, others: list[int]) -> tuple[int, Connection]:
    def run() -> None:
        signal.set_wakeup_fd(-1)
        for each in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(each, signal.SIG_DFL)
        threading.Thread(target=_die_with_server, args=(lifeline,), daemon=True).start()
        with channel:
            function = channel.recv()
        function(others)

    channel = Connection(first)
    try:
        return _fork(run, keep=[lifeline, first, *others]), channel
    finally:
        for each in others:
            os.close(each)


def _report_exits(channels: dict[int, Connection]) -> None:
    while channels and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        with channels.pop(ended[0]) as channel, suppress(OSError):
            channel.send(os.waitstatus_to_exitcode(ended[1]))


def _die_with_server(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)


def _fork(function: Callable[[], None], keep: list[int]) -> int:
    if not (pid := os.fork()):
        _run_and_exit(function, keep)
    return pid


def _run_and_exit(function: Callable[[], None], keep: list[int]) -> NoReturn:
    exit_code = 1
    try:
        # The parent's objects are never collected here, so none closes a descriptor that has been reused.
        gc.freeze()
        for each in {int(name) for name in os.listdir("/dev/fd")} - {0, 1, 2, *keep}:  # noqa: PTH208
            with suppress(OSError):
                os.close(each)
        for each in keep:
            os.set_inheritable(each, False)
        function()
        exit_code = 0
    except Exception as error:
        logs.failure("process_failed", error)
    finally:
        os._exit(exit_code)


if __name__ == "__main__":
    for module in sys.argv[1:]:
        importlib.import_module(module)
    stdin = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    serve(stdin)
