"""The work that `scale` times, in groups. Each group needs only `book` to have run before it."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import psutil
from sqlalchemy import delete, func, select

from app.core.algorithms import ALGORITHMS
from app.demo import EXAMPLE_APPLICANT, loan_book
from app.services.predictions import gauges
from app.settings import Settings
from app.store import tables
from app.store.database import Database
from benchmarks import servers
from benchmarks.measure import duration
from benchmarks.steady_scoring import delays_during
from benchmarks.usage import PeakMemory
from tests.harness.calendar import Calendar
from tests.harness.client import CREDIT
from tests.harness.server import LOANLEAF, Server, environment, wait_until
from tests.harness.storage import is_indexing

# What was done, and what it took.
Figure = tuple[str, str]
MODEL, PAGES = "/v1/models/risk", "/ui/models/risk"
POLICY = {"approve_below": 0.15, "decline_above": 0.25, "adjustable": ["amount", "debt_ratio"]}
MAX_WAIT_SECONDS = 1800
FAILED = "FAILED"


class Steps:
    def __init__(self, server: Server, file: Path) -> None:
        self.server, self.api, self.file = server, server.api, file

    def book(self) -> Iterator[Figure]:
        """A dataset and a tree, with a logged prediction and an outcome for each record."""
        time.sleep(2)
        yield "Idle web process", self._web_memory()
        yield self._request("Import", "PUT", "/v1/datasets/loans?wait=300&id_column=loan_id", self.file)
        yield self._time("Train id3", partial(self.api.train, "loans", "risk", **CREDIT))
        self.api.promote("risk", 1, policy=POLICY)
        batch, csv = f"{MODEL}/predictions/batch", {"Accept": "text/csv"}
        yield self._request("Score the file to CSV, logged", "POST", batch, self.file, headers=csv)
        yield self._time("Finish indexing the log", partial(_wait, lambda: not is_indexing(self.server)))
        yield self._request("Report outcomes", "POST", f"{MODEL}/outcomes", self.file)

    def reviews(self) -> Iterator[Figure]:
        yield self._request("Open referrals", "GET", f"{MODEL}/predictions?open=true")
        yield self._request("Referrals page", "GET", f"{PAGES}/referrals")
        oldest = self.api.read(f"{MODEL}/predictions", open=True, limit=1)["items"][0]["id"]
        yield self._request("Counter-offers", "GET", f"/v1/predictions/{oldest}/alternatives")
        yield self._request("A decision's page", "GET", f"/ui/predictions/{oldest}")
        review = {"decision": "approve", "note": "The income is confirmed."}
        yield self._request("Review", "POST", f"/v1/predictions/{oldest}/reviews", json=review)
        yield self._request("Decisions page", "GET", f"{PAGES}/decisions")
        yield self._request("Search the log", "GET", f"{MODEL}/predictions?decision=refer")
        yield self._request("Look up an application", "GET", f"{MODEL}/predictions?application_id={_id(500)}")
        yield self._request("Set a retention period", "PATCH", MODEL, json={"retain_days": 2555})

    def monitoring(self) -> Iterator[Figure]:
        yield self._request("Monitoring", "GET", f"{MODEL}/monitoring")
        yield self._request("Monitoring page", "GET", f"{PAGES}/monitoring")
        # The worker does this when it sees fit, so it is timed in this process, from nothing.
        with closing(Database(Settings(database_url=self.server.database_url))) as database:
            with database.write() as connection:
                connection.execute(delete(tables.gauges))
            yield self._time("Compute the gauges", partial(gauges.refresh, database), os.getpid())
        yield self._request("`/metrics`", "GET", "/metrics")

    def changes(self) -> Iterator[Figure]:
        records, new = "/v1/datasets/loans/records", list(loan_book.loans(1, seed=9))
        yield self._request("Append a record", "POST", f"{records}?wait=300", json=new)
        for what, path in (("an application", f"{MODEL}/applications"), ("a record", records)):
            yield self._request(f"Erase {what}", "DELETE", f"{path}/{_id(501)}")
            yield self._beside(f"erasing {what}", partial(self._send, "DELETE", f"{path}/{_id(502)}"))
        yield self._command("`loanleaf score --dry-run`", "score", self.file, "--model=risk", "--dry-run")
        yield self._request(
            "Make a dataset of the log", "POST", f"{MODEL}/datasets?wait=300", json={"name": "later"}
        )
        yield self._request("Delete a dataset", "DELETE", "/v1/datasets/later")

    def reports(self) -> Iterator[Figure]:
        yield self._request("List 100 records", "GET", "/v1/datasets/loans/records?cursor=500")
        for part in ("report", "tree", "rules", "tree.svg", "export?format=pmml", "export?format=sql"):
            yield self._request(f"`/{part}`", "GET", f"{MODEL}/versions/1/{part}")
        yield self._request("Report page", "GET", f"{PAGES}/versions/1")
        yield self._request("Backtest", "POST", f"{MODEL}/backtests", json={"policy": {"approve_below": 0.1}})
        yield self._request("Export the log", "GET", f"{MODEL}/predictions/export")
        yield self._request("Promote", "PUT", f"{MODEL}/aliases/challenger", json={"version": 1})

    def models(self) -> Iterator[Figure]:
        others = [name for name in ALGORITHMS if name != "id3"]
        for name in others:
            yield self._time(
                f"Train {name}", partial(self.api.train, "loans", "risk", **CREDIT, algorithm=name)
            )
        self.server.stop()
        self.server.start()
        one, many = {"applicant": EXAMPLE_APPLICANT}, loan_book.applicants(1000)
        for number, name in enumerate(["id3", *others], 1):
            path, query = f"{MODEL}/predictions", f"?version={number}&dry_run=true"
            yield self._request(f"First prediction after a restart, {name}", "POST", path + query, json=one)
            yield self._request(f"1,000 applicants, {name}", "POST", f"{path}/batch{query}", json=many)
        yield self._command(
            "`loanleaf train`", "train", self.file, "--model=other", "--target=status", "--bad=default"
        )

    def beside(self) -> Iterator[Figure]:
        yield self._beside("an import", partial(self._send, "PUT", "/v1/datasets/again?wait=300", self.file))
        yield self._beside("training", partial(self.api.train, "again", "again", **CREDIT))
        yield self._beside("a backtest", partial(self._send, "POST", f"{MODEL}/backtests", json={}))
        yield self._beside("an export", partial(self._send, "GET", f"{MODEL}/predictions/export"))
        yield self._beside(
            "a batch", partial(self._send, "POST", "/v1/models/again/predictions/batch", self.file)
        )

    def copy(self) -> Iterator[Figure]:
        is_sqlite = self.server.database_url.startswith("sqlite")
        with self._stopped(), servers.empty_database("postgres" if is_sqlite else "sqlite") as url:
            yield self._command("`loanleaf copy-database`, to the other kind", "copy-database", url)

    def expiry(self) -> Iterator[Figure]:
        """A second server, whose clock is two days ahead, removes the whole log."""

        def is_removed() -> bool:
            with later.database() as connection:
                pending = connection.scalar(select(func.count()).where(tables.models.c.needs_purge))
            return not pending

        def removal() -> None:
            _wait(lambda: later.logged("retention_applied"))
            _wait(is_removed)

        self.api.ok("PATCH", MODEL, json={"retain_days": 1})
        calendar = Calendar(self.server.folder)
        calendar.go_to(datetime.now(UTC) + timedelta(days=2))
        with self._stopped(), Server(self.server.folder, self.server.database_url, env=calendar.env) as later:
            yield self._time("Retention removes the whole log", removal, later.process.pid)

    def _time(self, work: str, call: Callable[[], object], pid: int | None = None) -> Figure:
        with PeakMemory(pid or self.server.process.pid) as memory:
            started = time.perf_counter()
            try:
                call()
            except AssertionError as error:  # one refusal should not waste a long run
                return work, f"{FAILED}: {error!s:.300}"
            seconds = time.perf_counter() - started
        return work, duration(seconds) + f", {memory.mb:.0f} MB" * (seconds > 1)

    def _request(
        self, work: str, method: str, path: str, body: Path | None = None, **options: object
    ) -> Figure:
        return self._time(work, partial(self._send, method, path, body, **options))

    def _command(self, work: str, *arguments: str | Path) -> Figure:
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            [LOANLEAF, *arguments], env=environment(self.server.database_url), **streams
        ) as command:

            def finish() -> None:
                _, errors = command.communicate()
                assert command.returncode == 0, errors

            return self._time(work, finish, command.pid)

    def _beside(self, work: str, call: Callable[[], object]) -> Figure:
        return f"Scoring during {work}", delays_during(self.server, "risk", call)

    def _send(self, method: str, path: str, file: Path | None = None, **options: object) -> None:
        """Streams both ways, so that the client's own work stays out of the figure."""
        with (
            file.open("rb") if file else nullcontext() as body,
            self.api.stream(method, path, content=body, **options) as response,
        ):
            assert response.status_code in (200, 201, 204), response.read()
            for _ in response.iter_raw():
                pass

    def _web_memory(self) -> str:
        (web,) = (each["pid"] for each in self.server.logged("process_started") if each["role"] == "web")
        return f"{psutil.Process(web).memory_info().rss / 2**20:.0f} MB"

    @contextmanager
    def _stopped(self) -> Iterator[None]:
        self.server.stop()
        yield
        self.server.start()


def _id(number: int) -> str:
    *_, loan = loan_book.loans(number)
    return loan[loan_book.ID]


def _wait(condition: Callable[[], object]) -> None:
    """Asks seldom, so as to take little from the work that it waits for."""
    wait_until(lambda: condition() or time.sleep(0.1), MAX_WAIT_SECONDS)
