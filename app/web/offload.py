"""Work that would hold up scoring runs in a process of its own, while the request waits."""

import asyncio
import errno
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, ParamSpec, TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from app.errors import LoanleafError, UnavailableError
from app.runtime import processes
from app.runtime.limiter import Limiter
from app.runtime.processes import Child

P = ParamSpec("P")
T = TypeVar("T")

_MAX_RUNNING = 4


# The middleware sets it for each request. Whoever offloads must have read the body.
request_channel: ContextVar[Receive] = ContextVar("request_channel")


class Offload:
    def __init__(self) -> None:
        self._limiter = Limiter(_MAX_RUNNING)
        # Apart, so that an erasure never queues behind exports.
        self._limiter_to_the_end = Limiter(_MAX_RUNNING)
        self._unstoppable: set[asyncio.Task[Any]] = set()

    async def __call__(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Stops the work, or its wait for a place, if the caller leaves."""
        running = asyncio.create_task(_in_turn(self._limiter, work, args, kwargs))
        leaving = asyncio.create_task(_until_caller_leaves())
        try:
            await asyncio.wait((running, leaving), return_when=asyncio.FIRST_COMPLETED)
            if not running.done():
                raise ClientDisconnect
            return running.result()
        finally:
            running.cancel()
            leaving.cancel()
            # The request's files stay open until the child has been stopped.
            await asyncio.wait([running])

    async def to_the_end(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that must not be left half done, such as an erasure."""
        running = asyncio.create_task(_in_turn(self._limiter_to_the_end, work, args, kwargs))
        self._unstoppable.add(running)
        running.add_done_callback(self._unstoppable.discard)
        return await asyncio.shield(running)


async def _until_caller_leaves() -> None:
    receive = request_channel.get(asyncio.Queue[Message]().get)  # outside a request, nobody leaves
    while (await receive())["type"] != "http.disconnect":
        pass


async def _in_turn(
    limiter: Limiter, work: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> T:
    async with limiter:
        try:
            result: T | LoanleafError = await _in_child(work, args, kwargs)
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN):
                raise
            raise UnavailableError("overloaded", "No process can be started now. Retry shortly.") from error
    if isinstance(result, LoanleafError):
        raise result
    return result


async def _in_child(work: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    receiver, sender = Pipe(duplex=False)
    with receiver:
        process = await _start(sender, partial(work, *args, **kwargs))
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
            return await _uninterrupted(partial(_receive, receiver))
        except EOFError:
            await asyncio.to_thread(process.join)
    if (process.exitcode or 0) < 0:
        raise UnavailableError("process_killed", "The process doing this was killed. Retry shortly.")
    raise ChildProcessError


async def _start(sender: Connection, work: Callable[[], Any]) -> Child:
    with sender:
        return await _uninterrupted(partial(processes.start_task, _answer, sender, work), Child.kill)


async def _uninterrupted(call: Callable[[], T], undo: Callable[[T], None] = lambda _: None) -> T:
    """In a thread. A cancellation waits for it, as it would otherwise close descriptors that are in use."""
    result = asyncio.get_running_loop().run_in_executor(None, call)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        with suppress(Exception):
            undo(await result)
        raise


def _receive(receiver: Connection) -> Any:
    os.set_blocking(receiver.fileno(), True)  # watching it on the event loop turned this off
    return receiver.recv()


def _answer(sender: Connection, work: Callable[[], Any]) -> None:
    try:
        sender.send(work())
    except LoanleafError as error:
        sender.send(error)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        sender.send(UnavailableError("disk_full", "There is no room for a temporary file. Retry shortly."))
