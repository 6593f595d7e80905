"""Where a test runs. `server` and `api` are in this process and on SQLite, unless a marker asks for more."""

import os
import shutil
import time
from contextlib import ExitStack, closing
from functools import cache

import pytest
from sqlalchemy import make_url

from app.runtime.processes import tune_garbage_collection
from app.settings import Settings
from app.store.database import Database
from app.store.migrate import migrate
from tests import data
from tests.harness.calendar import Calendar
from tests.harness.in_process import InProcess, single_process
from tests.harness.postgres import Postgres, find_programs
from tests.harness.server import Server

MARKERS = [
    "both_databases: `server` and `api` run on Postgres too, as SQL or concurrency is at stake",
    "real_server: `server` and `api` are `loanleaf serve`, as a process, a socket or a signal is at stake",
]


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # pygal's import hook is of an old kind. Once a chart is drawn, each import that finds nothing would fail.
    config.addinivalue_line("filterwarnings", "ignore:PluginImportFixer.find_spec:ImportWarning")


def pytest_generate_tests(metafunc):
    asked, marked = metafunc.fixturenames, metafunc.definition.get_closest_marker
    if "dialect" in asked and (marked("both_databases") or "new_database" in asked):
        metafunc.parametrize("dialect", ["sqlite", "postgres"], indirect=True, scope="session")
    if "tier" in asked and marked("real_server"):
        metafunc.parametrize("tier", ["real"], indirect=True, scope="session")


def pytest_report_header():
    if data.PUBLIC:
        return f"public data: {data.PUBLIC}"
    return "public data: absent, so the tests that read it are deselected (see docs/development.md)"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def place(item):
        """A file's tests stay together, and within it those on one server, so its fixtures are made once."""
        params = item.callspec.params if hasattr(item, "callspec") else {}
        return item.path, params.get("tier", ""), params.get("dialect", "")

    if not data.PUBLIC:
        config.hook.pytest_deselected(items=[item for item in items if data.is_needed_by(item)])
        items[:] = [item for item in items if not data.is_needed_by(item)]
    items.sort(key=place)
    tune_garbage_collection()  # as the service does


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def dialect(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture(scope="session")
def tier(request):
    return getattr(request, "param", "in process")


@pytest.fixture(scope="session")
def _started_postgres():
    """Starts Postgres on the first call, and keeps it until every server on it has stopped."""

    @cache
    def get():
        if not find_programs():
            pytest.skip("Postgres is not installed")
        return stack.enter_context(Postgres("fsync=off"))

    with ExitStack() as stack:
        yield get


@pytest.fixture(scope="session")
def postgres(_started_postgres):
    return _started_postgres()


@pytest.fixture(scope="session")
def _empty_database(_started_postgres, tmp_path_factory):
    def make(dialect):
        if dialect == "postgres":
            return _started_postgres().new_database()
        return f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/loanleaf.db"

    return make


@pytest.fixture(scope="session")
def _migrated_database(_empty_database, _started_postgres):
    """Copies a database that was migrated once, which is quicker than migrating each."""

    @cache
    def template(dialect):
        with closing(Database(Settings(database_url=(url := _empty_database(dialect))))) as database:
            migrate(database)
        return make_url(url).database

    def make(dialect):
        if dialect == "postgres":
            return _started_postgres().new_database(template(dialect))
        shutil.copy(template(dialect), (url := _empty_database(dialect)).removeprefix("sqlite:///"))
        return url

    return make


@pytest.fixture(scope="session")
def new_database(_empty_database, dialect):
    """Makes an empty database and gives its URL. A test that uses it runs on both databases."""
    return lambda: _empty_database(dialect)


@pytest.fixture
def database_url(new_database):
    """An empty database. A test that uses it runs on both."""
    return new_database()


@pytest.fixture
def empty_url(_migrated_database, dialect):
    """A database with empty tables: SQLite, and Postgres too if the test is marked `both_databases`."""
    return _migrated_database(dialect)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/loanleaf.db"


@pytest.fixture(scope="session")
def _single_process():
    with single_process():
        yield


@pytest.fixture
def start(_single_process, _migrated_database, dialect, tmp_path):
    """Starts a service of its own in this process: `start(max_rows=50)`, `start(url, worker=False)`."""
    with ExitStack() as stack:
        yield lambda url=None, **options: stack.enter_context(
            InProcess(tmp_path, url or _migrated_database(dialect), **options)
        )


@pytest.fixture(scope="session")
def _shared_server(_single_process, _empty_database, tmp_path_factory):
    """Each kind is started once, and outlasts the switches between kinds."""

    @cache
    def get(tier, dialect):
        kind = Server if tier == "real" else InProcess
        return stack.enter_context(kind(tmp_path_factory.mktemp("server"), _empty_database(dialect)))

    with ExitStack() as stack:
        yield get


@pytest.fixture(scope="session")
def server(_shared_server, tier, dialect):
    """Shared between tests."""
    return _shared_server(tier, dialect)


@pytest.fixture(scope="session")
def api(server):
    """With an admin key."""
    return server.api


@pytest.fixture
def calendar(tmp_path, monkeypatch):
    """Moves the clock of this process. Use it with `start`: the shared server must not see the future."""
    moved, real_time_ns = Calendar(tmp_path), time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real_time_ns() + moved.ahead_ns())
    return moved
