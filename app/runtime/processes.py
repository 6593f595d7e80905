"""Child processes, none of which outlives its parent."""

import gc
import io
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from multiprocessing import forkserver, reduction
from multiprocessing.process import BaseProcess
from typing import Any, BinaryIO

from app import logs

_NICENESS = 5
_SHARED_MEMORY = "/dev/shm"
_OBJECTS_PER_COLLECTION = 100_000


def start_service(target: Callable[..., None], *args: Any) -> BaseProcess:
    """A long-lived child, in a fresh interpreter."""
    return _spawn(target, args, 0)


def prepare_tasks(*modules: str) -> None:
    """Imports what tasks need once, so that starting one takes milliseconds."""
    forkserver.set_forkserver_preload(list(modules))
    # The fork server's socket goes in a temporary folder, which is best out of reach of TMPDIR's cleaners.
    tempfile.tempdir = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None
    try:
        forkserver.ensure_running()
    finally:
        tempfile.tempdir = None


def start_task(target: Callable[..., None], *args: Any) -> BaseProcess:
    """A child for one piece of heavy work. It yields the CPU to scoring, and its memory ends with it."""
    return _fork(target, args, _NICENESS)


def start_companion(target: Callable[..., None], *args: Any) -> BaseProcess:
    """A child that its parent needs to the last, so it sits out a SIGTERM sent to the whole group."""
    return _fork(_ignoring_sigterm, (target, args), 0)


def _fork(target: Callable[..., None], args: tuple[Any, ...], niceness: int) -> BaseProcess:
    process = multiprocessing.get_context("forkserver").Process(target=_run, args=(target, args, niceness))
    try:
        process.start()
    except FileNotFoundError:
        # The fork server's socket is gone. A fresh interpreter is slower to start, but needs no file.
        return _spawn(target, args, niceness)
    return process


def _spawn(target: Callable[..., None], args: tuple[Any, ...], niceness: int) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(target, args, niceness))
    process.start()
    return process


def _ignoring_sigterm(target: Callable[..., None], args: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    target(*args)


def tune_garbage_collection() -> None:
    """What is loaded by now lives for good, and a chunk of rows is gone before the collector need look."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def _run(target: Callable[..., None], args: tuple[Any, ...], niceness: int) -> None:
    # Ctrl-C reaches the whole process group; the top process alone decides how to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    logs.capture_libraries()
    tune_garbage_collection()
    os.nice(niceness)
    try:
        target(*args)
    except Exception as error:
        logs.failure("process_failed", error)
        raise SystemExit(1) from None


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _reopen(descriptor: Any) -> BinaryIO:
    return os.fdopen(descriptor.detach(), "r+b")


# Lets a task be handed a temporary file that has no name, so that no crash leaves customer data on disk.
reduction.register(io.BufferedRandom, lambda file: (_reopen, (reduction.DupFd(file.fileno()),)))
