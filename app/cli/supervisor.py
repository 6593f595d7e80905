"""Keeps the web processes and the job worker running, and stops them in order."""

import os
import signal
import socket
import time
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection, wait

from app import logs
from app.runtime import counters, processes
from app.runtime.processes import Child
from app.store.database import Database
from app.web.server import serve
from app.worker import work

# Keeps a child that dies as it starts from spinning.
_RESTART_PAUSE = 0.2
# A little past the time that a web process gives its requests.
_STOP_SECONDS = 28


def prepare() -> None:
    """Call it before the database is opened."""
    processes.prepare_children(__name__)


def supervise(database: Database, listener: socket.socket, web_processes: int, with_worker: bool) -> None:
    """Returns on SIGTERM or Ctrl-C."""
    starters = [partial(_start_web, database, listener, counters.Totals())] * web_processes
    if with_worker:
        starters.append(partial(processes.start_service, _worker, database))
    children: list[Child] = []
    try:
        with suppress(KeyboardInterrupt):
            children += (start() for start in starters)
            while True:
                ended = wait([child.sentinel for child in children])
                time.sleep(_RESTART_PAUSE)
                for place, child in enumerate(children):
                    if child.sentinel in ended:
                        child.join()
                        logs.info("process_replaced", pid=child.pid, exit_code=child.exitcode)
                        children[place] = starters[place]()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        listener.close()
        _stop(children)


def _stop(children: list[Child]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        child.terminate()
    for child in children:
        child.join(max(deadline - time.monotonic(), 0))
        child.kill()


def _start_web(database: Database, listener: socket.socket, totals: counters.Totals) -> Child:
    with totals.open_channel() as channel:
        return processes.start_service(_web, database, listener, channel)


def _web(database: Database, listener: socket.socket, to_totals: Connection) -> None:
    counters.totals = counters.RemoteTotals(to_totals)
    logs.info("process_started", role="web", pid=os.getpid())
    with closing(database):
        serve(database, listener)


def _worker(database: Database) -> None:
    logs.info("process_started", role="worker", pid=os.getpid())
    with closing(database):
        work(database)
