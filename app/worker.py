"""The worker: it runs jobs and chores, each in a process of its own, so that one that dies takes no other."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from app import logs
from app.errors import UnavailableError
from app.runtime import processes
from app.runtime.processes import Child
from app.services import retention
from app.services.audit_log import index
from app.services.jobs import housekeeping, queue, runner
from app.services.jobs.queue import Attempt, LeaseLostError
from app.services.predictions import gauges
from app.store.database import Database

_POLL_SECONDS = 0.05
_RENEW_SECONDS = 0.4
_GROWTH_SECONDS = 2
_TIDY_SECONDS = 60
_INDEX_SECONDS = 2
_RETENTION_SECONDS = 30


def work(database: Database) -> None:
    """Runs until SIGTERM, and returns having handed back its jobs."""
    database.close()  # no connection may be copied into a child
    processes.prepare_children(__name__, *database.driver_modules)
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    threading.Thread(target=_keep_tidy, args=(database,), daemon=True).start()
    chores = [
        _Chore(_GROWTH_SECONDS, housekeeping.FileGrowth().has_settled, housekeeping.purge_ahead),
        _Chore(_INDEX_SECONDS, index.is_behind, index.catch_up_all),
        _Chore(_RETENTION_SECONDS, retention.is_due, retention.remove_expired),
        _Chore(gauges.CHECK_SECONDS, gauges.is_due, gauges.refresh),
    ]
    running: dict[Child, Attempt] = {}
    renewed = time.monotonic()
    try:
        while not stopping.is_set():
            try:
                if time.monotonic() > renewed + _RENEW_SECONDS:
                    _renew_leases(running)
                    renewed = time.monotonic()
                for chore in chores:
                    chore.start_if_due(database)
                _step(database, running)
            except UnavailableError as error:
                logs.failure("database_unavailable", error)
                time.sleep(1)
    finally:
        for chore in chores:
            chore.stop()
        for process, attempt in running.items():
            process.kill()
            with suppress(UnavailableError):
                attempt.hand_back(crashed=False)


def _step(database: Database, running: dict[Child, Attempt]) -> None:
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


def _renew_leases(running: dict[Child, Attempt]) -> None:
    """Renews them from here: a busy job's thread would hold SQLite's write lock as it waited for the GIL."""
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


class _Chore:
    """Work that recurs. Every so many seconds, it runs in a process of its own if there is any to do."""

    def __init__(
        self, seconds: float, is_due: Callable[[Database], bool], task: Callable[[Database], None]
    ) -> None:
        self._seconds = seconds
        self._is_due = is_due
        self._task = task
        self._process: Child | None = None
        self._next_look = 0.0

    def start_if_due(self, database: Database) -> None:
        if time.monotonic() < self._next_look or (self._process and self._process.is_alive()):
            return
        self._next_look = time.monotonic() + self._seconds
        if self._is_due(database):
            self._process = processes.start_task(self._task, database)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
