"""The service inside the test's own process: httpx on the ASGI app, with threads for its child processes."""

import asyncio
import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from app import logs
from app.runtime import ttl_cache
from app.services.audit_log import index, writer
from app.services.jobs import queue, runner
from app.services.predictions import gauges
from app.settings import load_settings
from app.store.database import Database
from app.store.migrate import migrate
from app.web import offload, server, telemetry
from tests.harness.server import ADMIN_KEY, Service, environment

_POLL_SECONDS = 0.02
# Nothing renews a lease here.
_LEASE_SECONDS = 10**8
# The structured log of every service in this process.
_LOG = []


@contextmanager
def single_process():
    """Patches the app to start no process, and to wait only as long as one process needs."""

    async def in_a_thread(work, args, kwargs):
        # What comes back from a child process must survive pickling.
        return pickle.loads(pickle.dumps(await asyncio.to_thread(work, *args, **kwargs)))

    def keep(lines):
        _LOG.append(lines)
        if b'"level":"error"' in lines:
            print_log(lines)

    print_log = logs.write
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(offload, "_in_child", in_a_thread)
        patch.setattr(writer, "in_a_process", writer.in_a_thread)
        patch.setattr(logs, "write", keep)
        # The routes hold no state, and take longer to set up than most tests take to run.
        patch.setattr(server, "create_app", cache(server.create_app))
        patch.setattr(ttl_cache, "_MOMENT", 0.02)
        yield


class _Transport(httpx.BaseTransport):
    """Hands a synchronous client's requests to the app, on the event loop's thread."""

    def __init__(self, portal, app, root_path, wake_worker):
        self.in_flight = set()
        self._portal, self._root_path, self._wake_worker = portal, root_path, wake_worker
        self._asgi = httpx.ASGITransport(app, root_path=root_path)

    def handle_request(self, request):
        # uvicorn, too, puts back the prefix that the proxy took off.
        url = request.url.copy_with(raw_path=self._root_path.encode() + request.url.raw_path)
        whole = httpx.Request(
            request.method, url, headers=request.headers, stream=httpx.ByteStream(request.read())
        )
        self.in_flight.add(whole)
        self._wake_worker()
        try:
            return self._portal.start_task_soon(self._answer, whole).result(
                request.extensions["timeout"]["read"]
            )
        finally:
            self.in_flight.remove(whole)
            self._wake_worker()

    async def _answer(self, request):
        response = await self._asgi.handle_async_request(request)
        body = b"".join([part async for part in response.stream])
        return httpx.Response(response.status_code, headers=response.headers, stream=httpx.ByteStream(body))


class InProcess(Service):
    """Used like `Server`, but it has no socket. Make one with the `start` fixture.

    With `worker=False`, jobs wait for `run_jobs`. Only `index_log`, or a call that needs it, indexes the log.
    """

    url = "http://loanleaf.test"

    def __init__(self, folder, database_url, worker=True, **settings):
        self.folder, self.database_url = Path(folder), database_url
        self._log_start = len(_LOG)
        self._stopping, self._requested = threading.Event(), threading.Event()
        variables = environment(database_url, **{"job_lease_seconds": _LEASE_SECONDS, **settings})
        with mock.patch.dict(os.environ, variables, clear=True):
            self.settings = load_settings()
        with ExitStack() as stack:
            self.store = stack.enter_context(closing(Database(self.settings)))
            migrate(self.store)
            portal = stack.enter_context(start_blocking_portal())
            portal.call(lambda: asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32)))
            app = stack.enter_context(
                portal.wrap_async_context_manager(server.application(self.store, self._stopping.is_set))
            )
            self.transport = _Transport(portal, app, self.settings.root_path, self._requested.set)
            if worker:
                (thread := threading.Thread(target=self._work, daemon=True)).start()
                stack.callback(thread.join)
            self._cleanup = stack.pop_all()
        self._clients = []
        self.api = self.client(ADMIN_KEY)

    @property
    def output(self):
        time.sleep(2 * telemetry._FLUSH_SECONDS)  # the access log is written a moment late
        return b"".join(_LOG[self._log_start :]).decode()

    def run_jobs(self):
        while not self._stopping.is_set() and (attempt := queue.claim(self.store)):
            runner.run(attempt)

    def index_log(self):
        index.catch_up_all(self.store)

    def refresh_gauges(self):
        self.index_log()
        gauges.refresh(self.store)

    def _work(self):
        """Only a request makes a job, so between requests this sleeps."""
        while True:
            self._requested.clear()
            if self._stopping.is_set():
                return
            try:
                self.run_jobs()
            except Exception as error:
                logs.failure("process_failed", error)
            self._requested.wait(_POLL_SECONDS if self.transport.in_flight else None)
            time.sleep(_POLL_SECONDS)

    def stop(self):
        self._stopping.set()
        self._requested.set()
        self._cleanup.close()
