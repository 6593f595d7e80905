"""One web process, on a socket that its parent has opened."""

import asyncio
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import uvicorn
import uvloop

from app.runtime import processes
from app.services.audit_log import writer
from app.services.scoring.entrance import ScoringService
from app.store.database import Database
from app.web import http_limits
from app.web.app import create_app
from app.web.context import Context
from app.web.middleware import Middleware
from app.web.offload import Offload
from app.web.routers import scoring
from app.web.telemetry import Journal

GRACE_SECONDS = 25


def serve(database: Database, listener: socket.socket) -> None:
    """Returns on SIGTERM, once the requests in flight are answered."""
    processes.prepare_children("app.web.app", *database.driver_modules)
    # A route that runs in a thread and the event loop each wait this long for the other to give way.
    sys.setswitchinterval(0.001)
    uvloop.run(_serve(database, listener))


@asynccontextmanager
async def application(database: Database, is_stopping: Callable[[], bool]) -> AsyncIterator[Middleware]:
    """The ASGI app, with the log's writer running behind it."""
    journal = Journal(database.settings.access_log)
    service = ScoringService(database, writer.in_a_process, journal.count)
    try:
        yield Middleware(
            create_app(), Context(database, service, Offload(), journal, is_stopping), scoring.direct
        )
    finally:
        await service.writer.close()
        journal.flush()


def http_server(app: Middleware, root_path: str) -> uvicorn.Server:
    """Its connections' deadlines hold only while `http_limits.sweep` is called."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=http_limits.LimitedProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        root_path=root_path,
        timeout_keep_alive=http_limits.IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    return uvicorn.Server(config)


async def _serve(database: Database, listener: socket.socket) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=32))
    async with application(database, lambda: server.should_exit) as app:
        server = http_server(app, database.settings.root_path)
        # uvicorn raises SIGTERM again when it has stopped, and there is still the log to close.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        processes.tune_garbage_collection()
        _sweep_each_second(server)
        await server.serve([listener])


def _sweep_each_second(server: uvicorn.Server) -> None:
    asyncio.get_running_loop().call_later(1, _sweep_each_second, server)
    http_limits.sweep(server.server_state.connections)
