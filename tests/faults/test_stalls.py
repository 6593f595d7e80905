"""What is stuck or short gives 503 and not a hang, says that it is not ready, and mends."""

import asyncio
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest
from sqlalchemy import text

from app.demo import EXAMPLE_APPLICANT
from app.errors import UnavailableError
from app.services.audit_log import writer
from app.settings import Settings
from app.store.database import Database
from tests.harness.client import refusal
from tests.harness.server import Process, Server, wait_until
from tests.harness.storage import logged_ids

# As `loanleaf score` does when Ctrl-Z finds it in a transaction.
SUSPENDED_COMMAND = """
import os, signal
from app.settings import load_settings
from app.store.database import Database
with Database(load_settings()).write():
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def assert_refuses(api, model):
    """The client's patience is the promised 10 seconds."""
    body = {"applicant": EXAMPLE_APPLICANT, "application_id": "refused"}
    with ThreadPoolExecutor(3) as pool:
        replies = [
            pool.submit(api.post, f"/v1/models/{model}/predictions", json=body, timeout=10) for _ in "abc"
        ]
        refusal(api.get("/readyz", timeout=10), 503)
        for reply in replies:
            refusal(reply.result(), 503)


def assert_recovers(server, model):
    wait_until(lambda: server.api.get("/readyz").status_code == 200)
    server.api.score(model, EXAMPLE_APPLICANT, "accepted")
    assert {application for application, _ in logged_ids(server)} == {"accepted"}


@contextmanager
def locked_table(server, table):
    with server.database() as connection:
        connection.execute(text(f"LOCK TABLE {table}"))
        yield


@contextmanager
def suspended_command(server):
    command = Process(server.folder, server.database_url, "-c", SUSPENDED_COMMAND, command=sys.executable)
    try:
        wait_until(lambda: psutil.Process(command.process.pid).status() == psutil.STATUS_STOPPED)
        yield
    finally:
        command.kill()


def test_a_locked_table_and_a_suspended_command_that_holds_the_lock(start, postgres):
    """Each has a server of its own, and their waits overlap."""

    def ride_out(server, stall):
        with stall:
            assert_refuses(server.api, "risk")
        assert_recovers(server, "risk")

    servers = on_log, on_keys, on_sqlite = [
        start(postgres.new_database()),
        start(postgres.new_database()),
        start(),
    ]
    for server in servers:
        server.api.train_on_loans(100, model="risk")
    stalls = [
        locked_table(on_log, "log_blocks"),
        locked_table(on_keys, "api_keys, models"),
        suspended_command(on_sqlite),
    ]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(ride_out, servers, stalls))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder, temporary = tmp_path_factory.mktemp("real"), tmp_path_factory.mktemp("tmpdir")
    with Server(folder, f"sqlite:///{folder}/loanleaf.db", env={"TMPDIR": str(temporary)}) as server:
        server.temporary = temporary
        server.api.train_on_loans(100, model="risk")
        (pid,) = (each["pid"] for each in server.logged("process_started") if each["role"] == "web")
        server.web = psutil.Process(pid)
        yield server


def writer_of(server):
    server.api.score("risk", EXAMPLE_APPLICANT, "accepted")
    (found,) = (
        child
        for child in server.web.children(recursive=True)
        if any(file.path.endswith("loanleaf.db") for file in child.open_files())
    )
    return found


def test_a_stopped_writer(real):
    writer_of(real).suspend()
    assert_refuses(real.api, "risk")
    assert_recovers(real, "risk")


def test_a_writer_that_dies_while_descriptors_are_short(real):
    process, limits = writer_of(real), real.web.rlimit(resource.RLIMIT_NOFILE)
    real.web.rlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        process.kill()
        # One after the other, on the connection that is already open.
        refusal(real.api.try_score("risk", EXAMPLE_APPLICANT, "refused"), 503)
        refusal(real.api.get("/readyz"), 503)
    finally:
        real.web.rlimit(resource.RLIMIT_NOFILE, limits)
    assert_recovers(real, "risk")


def test_nothing_is_kept_in_tmpdir_or_needs_a_sockets_file(real):
    everyone = real.descendants()
    assert list(real.temporary.iterdir()) == []
    assert not [part for each in everyone for part in each.memory_maps() if str(real.temporary) in part.path]
    assert not [one for each in everyone for one in each.net_connections("unix") if one.laddr]
    real.temporary.rmdir()

    real.api.score("risk", EXAMPLE_APPLICANT, "accepted")
    assert "accepted" in real.api.get("/v1/models/risk/predictions/export").text
    assert real.api.upload("a,b\n1,2\n")["rows"] == 1
    assert "loanleaf_decisions_total{" in real.api.get("/metrics").text


def keep(_database, _connection, items):
    return [None] * len(items)


def test_the_logs_queue_is_bounded_in_bytes(sqlite_url):
    async def fill(database):
        log = writer.LogWriter(database, writer.in_a_thread)
        queued = [log.submit(keep, bytes(writer.MAX_QUEUED_BYTES // 4)) for _ in range(4)]
        with pytest.raises(UnavailableError, match="Too many"):
            log.submit(keep, b"")
        await asyncio.gather(*queued)
        await log.submit(keep, b"")
        await log.close()

    with closing(Database(Settings(database_url=sqlite_url))) as database:
        asyncio.run(fill(database))
