"""Databases as people really set them up: each works, or is refused at the start with its cause."""

import os
import shutil
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import quote

import psycopg
import pytest

from app.demo import EXAMPLE_APPLICANT
from app.errors import LoanleafError
from app.settings import Settings
from app.store.database import Database
from app.store.migrate import migrate
from tests.harness.client import refusal
from tests.harness.postgres import Postgres
from tests.harness.server import wait_until

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
PASSWORD = "se/cr%et"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def run(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def open_database(url):
    with closing(Database(Settings(database_url=url))) as database:
        migrate(database)


def cause(url):
    with pytest.raises(LoanleafError) as caught:
        open_database(url)
    assert "Retry" not in caught.value.detail
    assert "cr%et" not in caught.value.detail
    return caught.value.detail


@pytest.fixture(scope="module")
def guarded(postgres):
    """A Postgres that asks for a password over TCP, and the start of a URL for it."""
    port = free_port()
    with Postgres("fsync=off", "listen_addresses=127.0.0.1", f"port={port}") as server:
        (server.folder / "data" / "pg_hba.conf").write_text("local all all trust\nhost all all all md5\n")
        run(
            f"{server.url('postgres')}&port={port}",
            "SELECT pg_reload_conf()",
            f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'",
            "CREATE DATABASE own OWNER app",
            "CREATE DATABASE others",
            "CREATE DATABASE used",
            *(
                f"CREATE DATABASE {name} OWNER app ENCODING {name} LOCALE 'C' TEMPLATE template0"
                for name in ("latin1", "sql_ascii")
            ),
        )
        run(f"{server.url('others')}&port={port}", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        open_database(used := f"{server.url('used')}&port={port}")
        run(used, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO app")
        yield f"postgresql://app:{PASSWORD}@127.0.0.1:{port}"


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("/absent", '"absent" does not exist'),
        ("/own?password=wrong", "password authentication failed"),
        ("/own?sslmode=require", "does not support SSL"),
        ("/own?sslmod=require", "invalid URI query parameter"),
        ("/others", "permission denied for schema"),
        ("/used", "no permission to INSERT"),
        ("/latin1", "encoding is LATIN1"),
        ("/sql_ascii", "encoding is SQL_ASCII"),
    ],
)
def test_a_postgres_that_can_never_work_is_named(guarded, ending, said):
    assert said in cause(guarded + ending)


def test_a_password_works_escaped_or_not(guarded):
    for url in (guarded, guarded.replace(PASSWORD, quote(PASSWORD, safe=""))):
        open_database(f"{url}/own")


def test_an_sqlite_that_can_never_work_is_named(sqlite_url, tmp_path, monkeypatch):
    (tmp_path / "loanleaf.db").write_text("a,b\n" * 100)
    assert "not a database" in cause(sqlite_url)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "SQLite 3.34.1, and Loanleaf needs 3.35" in cause(sqlite_url)


def test_sqlite_flushes_fully(sqlite_url):
    with closing(Database(Settings(database_url=sqlite_url))) as database, database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


@pytest.mark.usefixtures("postgres")
def test_a_failover_between_the_hosts_of_one_url_is_ridden_out(start):
    with Postgres("fsync=off") as first, Postgres("fsync=off") as second:
        second.stop()
        shutil.rmtree(second.folder / "data")
        second.run("pg_basebackup", "-D", "data", "-h", first.folder, "-U", "loanleaf", "-RN", "-c", "fast")
        second.start()
        hosts = ",".join(f"{quote(str(each.folder), safe='')}:5432" for each in (second, first))
        server = start(f"postgres://loanleaf@{hosts}/postgres")
        api, model = server.api, server.api.train_on_loans(200)["model"]
        api.score(model, EXAMPLE_APPLICANT)

        # The old primary is fenced, and keeps its connections.
        run(
            first.url("postgres"),
            "ALTER SYSTEM SET default_transaction_read_only = on",
            "SELECT pg_reload_conf()",
        )
        wait_until(lambda: api.get("/readyz").status_code == 503)
        refusal(api.try_score(model, EXAMPLE_APPLICANT), 503)
        refusal(api.post("/v1/keys", json={"name": "a", "role": "scorer"}), 503)

        second.run("pg_ctl", "-D", "data", "-w", "promote")
        wait_until(lambda: api.get("/readyz").status_code == 200)
        api.score(model, EXAMPLE_APPLICANT)
        server.stop()


@pytest.fixture
def pooled_url(postgres):
    if not PGBOUNCER:
        pytest.skip("PgBouncer is not installed")
    url, port = postgres.new_database(), free_port()
    (settings := postgres.folder / f"pgbouncer-{port}.ini").write_text(
        f"[databases]\n* = host={postgres.folder} user=loanleaf\n"
        f"[pgbouncer]\nlisten_port = {port}\nunix_socket_dir = {postgres.folder}\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n"
    )

    def answers():
        with suppress(psycopg.OperationalError):
            return run(f"{url}&port={port}") is None

    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with subprocess.Popen([PGBOUNCER, "-q", settings], user=user) as pooler:
        try:
            wait_until(answers)
            yield f"{url}&port={port}"
        finally:
            pooler.kill()


def test_everything_works_behind_pgbouncer_in_transaction_mode(pooled_url, start):
    api = start(pooled_url).api
    model = api.train_on_loans(200)["model"]

    def visit(number):
        answer = api.score(model, EXAMPLE_APPLICANT, f"A{number}", {"Idempotency-Key": str(number)})
        return api.read(f"/v1/predictions/{answer['id']}")["application_id"]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(visit, range(60))) == [f"A{number}" for number in range(60)]
    assert api.get(f"/v1/models/{model}/predictions/export").text.count("\n") == 60
    api.ok("DELETE", f"/v1/models/{model}/applications/A7")
    api.read("/readyz")
