"""`loanleaf copy-database`, between each kind of database."""

from contextlib import closing
from itertools import pairwise

import pytest
from click.testing import CliRunner
from sqlalchemy import delete, inspect, select

from app.cli import admin
from app.demo import EXAMPLE_APPLICANT, loan_book
from app.errors import ConflictError
from app.runtime import processes
from app.settings import Settings
from app.store import copying, tables
from app.store.database import Database
from tests.harness.client import QUICK
from tests.harness.server import connection_to


@pytest.fixture
def copy(monkeypatch):
    monkeypatch.setattr(processes, "tune_garbage_collection", lambda: None)

    def run(source, target):
        env = {"LOANLEAF_DATABASE_URL": source}
        return CliRunner().invoke(admin.copy_database, [target], env=env, catch_exceptions=False)

    return run


@pytest.fixture
def source(start):
    server = start()
    server.api.train_on_loans(200, "loans", model="risk")
    return server


def contents(url):
    with connection_to(url) as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in tables.metadata.sorted_tables
        }


def attempt(source, url, progress):
    """Gives the error, having checked that the target has nothing to serve."""
    with closing(Database(Settings(database_url=url))) as target, pytest.raises(BaseException) as caught:  # noqa: PT011
        copying.copy_database(source.store, target, progress)
    with connection_to(url) as connection:
        assert inspect(connection).get_table_names() == []
    return caught.value


def test_a_copy_there_and_back_is_the_same_and_carries_on(source, start, copy, postgres, sqlite_url):
    api = source.api
    key = api.ok("POST", "/v1/keys", json={"name": "\\N é", "role": "scorer"})
    last = api.ok("POST", "/v1/keys", json={"name": "gone", "role": "scorer"})
    with source.database() as connection:
        connection.execute(delete(tables.api_keys).filter_by(id=last["id"]))
    answer = api.score("risk", EXAMPLE_APPLICANT, "B\\7\n")
    api.score_batch("risk", rows := list(loan_book.loans(50, seed=2)))
    api.report_outcomes("risk", {row["loan_id"]: row["status"] for row in rows})
    source.index_log()

    urls = [source.database_url, postgres.new_database(), sqlite_url]
    for origin, target in pairwise(urls):
        assert "complete and checked" in copy(origin, target).output
        assert contents(target) == contents(source.database_url)

    for url in urls[1:]:
        server = start(url)
        assert server.api.ok("POST", f"/v1/predictions/{answer['id']}/replay")["same"]
        assert server.client(key["key"]).score("risk", EXAMPLE_APPLICANT)["score"] == answer["score"]
        assert (
            server.api.ok("POST", "/v1/keys", json={"name": "next", "role": "scorer"})["id"] == last["id"] + 1
        )
        assert server.api.train("loans", "risk", **QUICK)["version"] == 2


def test_an_interrupted_copy_leaves_nothing_and_can_be_run_again(source, copy, postgres, sqlite_url):
    def interrupt(done):
        if done > 0.5:
            raise KeyboardInterrupt

    for url in (postgres.new_database(), sqlite_url):
        assert isinstance(attempt(source, url, interrupt), KeyboardInterrupt)
        assert copy(source.database_url, url).exit_code == 0


@pytest.mark.parametrize("moment", [0, 0.9999])
def test_a_source_that_changes_is_not_copied(source, postgres, moment):
    def score(done):
        if done > moment:
            source.api.score("risk", EXAMPLE_APPLICANT)

    assert attempt(source, postgres.new_database(), score).code == "source_changed"


def test_a_copy_that_differs_is_not_kept(source, postgres, monkeypatch):
    def lose_a_record(connection, table, columns, rows):
        insert_rows(connection, table, columns, rows[table is tables.records :])

    insert_rows = copying.insert_rows
    monkeypatch.setattr(copying, "insert_rows", lose_a_record)
    assert attempt(source, postgres.new_database(), lambda _: None).code == "copy_differs"


def test_a_target_with_data_and_a_source_without_are_refused(source, copy, postgres, sqlite_url):
    with pytest.raises(ConflictError, match="must be empty"):
        copy(source.database_url, source.database_url)
    with pytest.raises(ConflictError, match="source is empty"):
        copy(sqlite_url, postgres.new_database())
