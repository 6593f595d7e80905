"""Real servers on real databases. A test that asks for one runs on both SQLite and Postgres."""

import os

import pytest

from tests.harness.postgres import Postgres, find_programs
from tests.harness.server import Server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("Postgres is not installed")
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database(request, tmp_path_factory):
    """Makes an empty database and gives its URL."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/loanleaf.db"


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def server(new_database, tmp_path_factory):
    """Shared between tests."""
    with Server(tmp_path_factory.mktemp("server"), new_database()) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    """With an admin key."""
    return server.api
