"""Claims jobs and runs each in a process of its own, so that a job that dies takes nothing with it."""

import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from app import logs
from app.errors import UnavailableError
from app.runtime import processes
from app.services.audit_log import index
from app.services.jobs import housekeeping, queue, runner
from app.services.jobs.queue import Attempt, LeaseLostError
from app.store.database import Database

_POLL_SECONDS = 0.05
_RENEW_SECONDS = 0.4
_TIDY_SECONDS = 60
_INDEX_SECONDS = 2


def work(database: Database) -> None:
    """Returns on SIGTERM, having handed back its jobs."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    processes.prepare_tasks(__name__, *database.driver_modules)
    threading.Thread(target=_keep_tidy, args=(database,), daemon=True).start()
    indexer = _Indexer(database)
    running: dict[BaseProcess, Attempt] = {}
    renewed = time.monotonic()
    try:
        while not stopping.is_set():
            try:
                if time.monotonic() > renewed + _RENEW_SECONDS:
                    _renew_leases(running)
                    renewed = time.monotonic()
                indexer.start_if_due()
                _step(database, running)
            except UnavailableError as error:
                logs.failure("database_unavailable", error)
                time.sleep(1)
    finally:
        indexer.stop()
        for process, attempt in running.items():
            process.kill()
            with suppress(UnavailableError):
                attempt.hand_back(crashed=False)


def _step(database: Database, running: dict[BaseProcess, Attempt]) -> None:
    for process in [process for process in running if not process.is_alive()]:
        running[process].hand_back(crashed=process.exitcode != 0)
        logs.info("job_ended", job=running.pop(process).job_id, exit_code=process.exitcode)
    if len(running) < database.settings.job_slots and (attempt := queue.claim(database)):
        process = processes.start_task(_run, attempt)
        running[process] = attempt
        logs.info("job_started", job=attempt.job_id, kind=attempt.kind, pid=process.pid)
    else:
        wait([process.sentinel for process in running], _POLL_SECONDS)


def _run(attempt: Attempt) -> None:
    # An outage is not the job's fault, so it ends this attempt without counting as a crash.
    with suppress(UnavailableError):
        runner.run(attempt)
        return
    time.sleep(1)


def _renew_leases(running: dict[BaseProcess, Attempt]) -> None:
    """From here, since a busy job's own thread would hold SQLite's write lock while it waited for the GIL."""
    for process, attempt in running.items():
        try:
            attempt.update()
        except LeaseLostError:
            # The other kinds write as they go, so they find out for themselves.
            if attempt.kind == "training":
                process.kill()


def _keep_tidy(database: Database) -> None:
    while True:
        try:
            housekeeping.tidy(database)
        except Exception as error:
            logs.failure("housekeeping_failed", error)
        time.sleep(_TIDY_SECONDS)


class _Indexer:
    """Every few seconds, indexes what has been logged meanwhile."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._process: BaseProcess | None = None
        self._due = 0.0

    def start_if_due(self) -> None:
        if time.monotonic() < self._due or (self._process and self._process.is_alive()):
            return
        self._due = time.monotonic() + _INDEX_SECONDS
        if index.is_behind(self._database):
            self._process = processes.start_task(index.catch_up_all, self._database)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
