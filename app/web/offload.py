"""Work that would hold up scoring runs in a process of its own, while the request waits."""

import asyncio
import errno
import os
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, ParamSpec, TypeVar

from app.errors import LoanleafError, UnavailableError
from app.runtime import processes
from app.runtime.limiter import Limiter

P = ParamSpec("P")
T = TypeVar("T")

_MAX_RUNNING = 4


class Offload:
    def __init__(self) -> None:
        self._gate = Limiter(_MAX_RUNNING)

    async def __call__(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        async with self._gate:
            result: T | LoanleafError = await _in_child(work, args, kwargs)
        if isinstance(result, LoanleafError):
            raise result
        return result


async def _in_child(work: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    receiver, sender = Pipe(duplex=False)
    with receiver:
        with sender:
            process = await asyncio.to_thread(processes.start_task, _answer, sender, work, args, kwargs)
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(receiver.fileno(), readable.set)
        try:
            await readable.wait()
        except asyncio.CancelledError:
            process.kill()
            raise
        finally:
            loop.remove_reader(receiver.fileno())
        try:
            return await asyncio.to_thread(_receive, receiver)
        except EOFError:
            await asyncio.to_thread(process.join)
    if (process.exitcode or 0) < 0:
        raise UnavailableError("process_killed", "The process doing this was killed. Retry shortly.")
    raise ChildProcessError


def _receive(receiver: Connection) -> Any:
    os.set_blocking(receiver.fileno(), True)  # watching it on the event loop turned this off
    return receiver.recv()


def _answer(
    sender: Connection, work: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    try:
        sender.send(work(*args, **kwargs))
    except LoanleafError as error:
        sender.send(error)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        sender.send(UnavailableError("disk_full", "There is no room for a temporary file. Retry shortly."))
