"""When the database fails, the answer is 503 and never a decision that was not stored."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from sqlalchemy import text

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import refusal
from tests.harness.load import Load
from tests.harness.postgres import Postgres
from tests.harness.server import Server, wait_until
from tests.harness.storage import logged_ids
from tests.harness.wire import scoring_request, together


def readiness(server):
    return server.api.get("/readyz").status_code


def ride_out(server, break_database, mend_database):
    with Load(server.url, server.api.train_on_loans(300)["model"], callers=8, pause=0.02) as load:
        load.wait_for_more(50)
        break_database()
        wait_until(lambda: load.statuses[503] > 10)
        assert (readiness(server), server.api.get("/healthz").status_code) == (503, 200)
        mend_database()
        wait_until(lambda: readiness(server) == 200)
        load.wait_for_more(50)
    assert (load.statuses.keys(), load.retry_after) == ({200, 503}, {"1"})
    assert logged_ids(server) == sorted(load.answers.items())
    assert server.api.upload("a,b\n1,2\n")["rows"] == 1


@pytest.fixture(scope="module")
def own_postgres(postgres):
    """One that may be stopped, and that flushes its writes."""
    with Postgres() as own:
        yield own


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_the_service_rides_out_a_postgres_restart(tmp_path, own_postgres, mode):
    with Server(tmp_path, own_postgres.new_database()) as server:
        ride_out(server, lambda: own_postgres.stop(mode), own_postgres.start)


def test_the_service_rides_out_a_full_disk_under_sqlite(tmp_path):
    """A limit on the size of files makes writes fail as a full disk does, and needs no privileges."""

    def limit_files(size):
        (web,) = (each["pid"] for each in server.logged("process_started") if each["role"] == "web")
        for process in (psutil.Process(web), *psutil.Process(web).children(recursive=True)):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Server(tmp_path, f"sqlite:///{tmp_path}/loanleaf.db") as server:
        ride_out(server, lambda: limit_files(4096), lambda: limit_files(resource.RLIM_INFINITY))


def test_the_service_rides_out_a_full_disk_under_postgres(tmp_path, postgres):
    def run(statement):
        with server.database() as connection:
            connection.execute(text(statement))

    fill = """
        CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER full_disk BEFORE INSERT ON log_blocks EXECUTE FUNCTION full_disk();
        CREATE TRIGGER full_disk BEFORE INSERT ON uploads EXECUTE FUNCTION full_disk();
    """
    with Server(tmp_path, postgres.new_database()) as server:
        ride_out(server, lambda: run(fill), lambda: run("DROP FUNCTION full_disk CASCADE"))


def hold_writes(connection):
    """Until the connection's transaction ends."""
    sqlite = connection.dialect.name == "sqlite"
    connection.execute(text("BEGIN IMMEDIATE" if sqlite else "LOCK TABLE log_blocks IN EXCLUSIVE MODE"))


def test_one_unstorable_row_does_not_fail_the_others_in_its_commit(tmp_path, database_url):
    with Server(tmp_path, database_url) as server, ThreadPoolExecutor(20) as pool:
        model = server.api.train_on_loans(300)["model"]
        server.api.score(model, EXAMPLE_APPLICANT, "A7")
        with server.database() as connection:
            # A second block that holds A7 will break this.
            refuse = (
                "CREATE UNIQUE INDEX once ON log_blocks (version_id) WHERE application_ids LIKE '%\"A7\"%'"
            )
            connection.execute(text(refuse))
        with server.database() as connection:
            hold_writes(connection)
            replies = [
                pool.submit(server.api.try_score, model, EXAMPLE_APPLICANT, f"A{at}") for at in range(20)
            ]
            time.sleep(0.5)  # so that they queue up for one commit
        assert [at for at, reply in enumerate(replies) if reply.result().status_code != 200] == [7]
        burst = [scoring_request(server.api.key, model, EXAMPLE_APPLICANT, f"A{at}") for at in range(20)]
        assert [at for at, reply in enumerate(together(server, burst)) if reply.status != 200] == [7]
        assert len(logged_ids(server)) == 1 + 19 + 19
        assert "A7" not in server.output


@pytest.mark.both_databases
def test_overload_is_shed_from_a_bounded_queue(start):
    server = start(log_queue_rows=100)
    with ThreadPoolExecutor(8) as pool:
        path = f"/v1/models/{server.api.train_on_loans(300)['model']}/predictions/batch"
        rows = list(loan_book.loans(50))
        with server.database() as connection:
            hold_writes(connection)
            replies = [pool.submit(server.api.post, path, json=rows) for _ in range(8)]
            shed = wait_until(lambda: len(done := [each for each in replies if each.done()]) == 6 and done)
        for reply in shed:
            refusal(reply.result(), 503, "overloaded")
        assert sorted(reply.result().status_code for reply in replies) == [200] * 2 + [503] * 6
        assert len(logged_ids(server)) == 100
