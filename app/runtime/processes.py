"""Child processes, none of which outlives its parent."""

import errno
import gc
import importlib
import io
import os
import pickle
import signal
import socket
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from app import logs
from app.runtime import fork_server

_NICENESS = 5
_OBJECTS_PER_COLLECTION = 100_000
# What a child can be handed besides plain values. A temporary file needs no name, so no crash leaves one.
_REOPENERS: dict[type, Callable[[int], Any]] = {
    Connection: Connection,
    io.BufferedRandom: lambda descriptor: os.fdopen(descriptor, "r+b"),
    socket.socket: lambda descriptor: socket.socket(fileno=descriptor),
}


class Child:
    """Used like a `multiprocessing.Process`. `sentinel` becomes readable when it ends."""

    def __init__(self, channel: Connection) -> None:
        self.pid: int = channel.recv()
        self.sentinel = channel
        self._exit_code: int | None = None
        self._lock = threading.Lock()

    @property
    def exitcode(self) -> int | None:
        with self._lock:
            if self._exit_code is None and self.sentinel.poll():
                try:
                    self._exit_code = self.sentinel.recv()
                except (EOFError, OSError):
                    self._exit_code = -signal.SIGKILL  # the fork server died, and took it along
            return self._exit_code

    def is_alive(self) -> bool:
        return self.exitcode is None

    def join(self, timeout: float | None = None) -> None:
        self.sentinel.poll(timeout)

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class _ForkServer:
    """This process's end of its fork server."""

    def __init__(self, start: Callable[[socket.socket], int]) -> None:
        self.requests, theirs = socket.socketpair()
        weakref.finalize(self, self.requests.close)
        with theirs:
            self._pid = start(theirs)

    def is_running(self) -> bool:
        with suppress(ChildProcessError):
            return not os.waitpid(self._pid, os.WNOHANG)[0]
        return False


_server: _ForkServer | None = None
_server_lock = threading.Lock()
_modules: list[str] = []


def prepare_children(*modules: str) -> None:
    """Imports what children need, so that starting one takes milliseconds.

    They are copies of this process as it is now, so call it before any connection or event loop is opened.
    """
    global _server
    for module in modules:
        importlib.import_module(module)
    _modules.extend(modules)
    tune_garbage_collection()
    _server = _ForkServer(fork_server.copy_of_this_process)


def start_service(target: Callable[..., None], *args: Any) -> Child:
    """A long-lived child."""
    return _start(target, args, 0)


def start_task(target: Callable[..., None], *args: Any) -> Child:
    """A child for one piece of heavy work. It yields the CPU to scoring, and its memory ends with it."""
    return _start(target, args, _NICENESS)


def start_companion(target: Callable[..., None], *args: Any) -> Child:
    """A child that its parent needs to the last, so it sits out a SIGTERM sent to the whole group."""
    return _start(_ignoring_sigterm, (target, args), 0)


def tune_garbage_collection() -> None:
    """What is loaded by now lives for good, and a chunk of rows is gone before the collector need look."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _start(target: Callable[..., None], args: tuple[Any, ...], niceness: int) -> Child:
    (pickler := _Pickler(call := io.BytesIO())).dump((target, args))
    ours, theirs = socket.socketpair()
    channel = Connection(ours.detach())
    try:
        with theirs:
            socket.send_fds(_running_server().requests, [b"+"], [theirs.fileno(), *pickler.descriptors])
        child = Child(channel)
    except (EOFError, ConnectionError) as error:
        raise OSError(errno.EAGAIN, "The fork server started no process.") from error
    with suppress(ConnectionError):  # its exit code tells of a child that has been killed already
        channel.send(partial(_run, call.getvalue(), niceness))
    return child


def _running_server() -> _ForkServer:
    global _server
    with _server_lock:
        if not (_server and _server.is_running()):
            _server = _ForkServer(partial(fork_server.fresh_interpreter, modules=_modules))
        return _server


def _run(call: bytes, niceness: int, descriptors: list[int]) -> None:
    logs.capture_libraries()
    tune_garbage_collection()
    os.nice(niceness)
    target, args = _Unpickler(call, descriptors).load()
    target(*args)


def _ignoring_sigterm(target: Callable[..., None], args: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    target(*args)


class _Pickler(pickle.Pickler):
    """Sets files and sockets aside, to be sent as descriptors."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.descriptors: list[int] = []

    def persistent_id(self, value: Any) -> tuple[type, int] | None:
        if type(value) not in _REOPENERS:
            return None
        if value.fileno() not in self.descriptors:
            self.descriptors.append(value.fileno())
        return type(value), self.descriptors.index(value.fileno())


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, descriptors: list[int]) -> None:
        super().__init__(io.BytesIO(content))
        self._descriptors = descriptors
        self._opened: dict[int, Any] = {}

    def persistent_load(self, saved: tuple[type, int]) -> Any:
        kind, place = saved
        if place not in self._opened:
            self._opened[place] = _REOPENERS[kind](self._descriptors[place])
        return self._opened[place]
