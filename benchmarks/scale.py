"""Every route and command at three sizes, on both databases, with the largest process's peak memory.

A size is the number of training records, and also of logged predictions and of outcomes.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import quantiles

import psutil

from app.core.garbage_collection import garbage_collection_paused
from app.demo import EXAMPLE_APPLICANT, loan_book
from benchmarks.measure import duration
from benchmarks.usage import PeakMemory
from tests.harness.client import CREDIT
from tests.harness.postgres import Postgres
from tests.harness.server import LOANLEAF, Server, environment

SIZES = (1000, 100_000, 1_000_000)
ALGORITHMS = ("id3", "knn", "forest")
STEADY_RATE = 200

Step = tuple[str, Callable[[], object]]


def run(sizes: tuple[int, ...] = SIZES, databases: tuple[str, ...] = ("sqlite", "postgres")) -> str:
    table: dict[str, dict[str, str]] = defaultdict(dict)
    with tempfile.TemporaryDirectory() as scratch:
        for size in sizes:
            file = Path(scratch, "loans.csv")
            with file.open("w", newline="") as text:
                loan_book.write_csv(text, size)
            for database in databases:
                with _server(database) as server:
                    for work, figure in _figures(server, file):
                        table[work][f"{database}, {size:,}"] = figure
                        print(f"{database}, {size:,}: {work}: {figure}", file=sys.stderr)
    columns = list(next(iter(table.values())))
    lines = [["Work", *columns], ["---"] * (len(columns) + 1)]
    lines += [[work, *(figures.get(column, "") for column in columns)] for work, figures in table.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@contextmanager
def _server(database: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        url = postgres.new_database() if database == "postgres" else f"sqlite:///{folder}/loanleaf.db"
        with Server(folder, url) as server:
            yield server


def _figures(server: Server, file: Path) -> Iterator[tuple[str, str]]:
    time.sleep(2)
    (web,) = (each["pid"] for each in server.logged("process_started") if each["role"] == "web")
    yield "Idle web process", f"{psutil.Process(web).memory_info().rss / 2**20:.0f} MB"
    for work, call in _steps(server, file):
        with PeakMemory(psutil.Process().pid if "loanleaf " in work else server.process.pid) as memory:
            started = time.perf_counter()
            call()
            seconds = time.perf_counter() - started
        yield work, duration(seconds) + f", {memory.mb:.0f} MB" * (seconds > 1)
    for work, call in _disturbances(server, file):
        yield f"p99 of single predictions during {work}", duration(_p99_during(server, call))


def _send(server: Server, method: str, path: str, file: Path | None = None, **options: object) -> None:
    """Streams both ways, so that the client's own work stays out of the figure."""
    with (
        file.open("rb") if file else nullcontext() as body,
        server.api.stream(method, path, content=body, **options) as response,
    ):
        assert response.status_code in (200, 201, 204), response.read()
        for _ in response.iter_raw():
            pass


def _steps(server: Server, file: Path) -> Iterator[Step]:
    def step(work: str, method: str, path: str, body: Path | None = None, **options: object) -> Step:
        return work, lambda: _send(server, method, path, body, **options)

    api, model, person = server.api, "/v1/models/risk", "L0-0000500"
    yield step("Import", "PUT", "/v1/datasets/loans?wait=300&id_column=loan_id", file)
    yield step("List 100 records", "GET", "/v1/datasets/loans/records?cursor=500")
    for algorithm in ALGORITHMS:
        yield (
            f"Train {algorithm}",
            lambda name=algorithm: api.train("loans", "risk", **CREDIT, algorithm=name),
        )
    server.stop(), server.start()
    applicants = loan_book.applicants(1000)
    for number, algorithm in enumerate(ALGORITHMS, 1):
        path = f"{model}/predictions?version={number}&dry_run=true"
        yield step(
            f"First prediction after a restart, {algorithm}",
            "POST",
            path,
            json={"applicant": EXAMPLE_APPLICANT},
        )
        yield step(f"1,000 applicants, {algorithm}", "POST", path.replace("?", "/batch?"), json=applicants)
    for part in ("report", "tree", "rules", "tree.svg", "export?format=pmml", "export?format=sql"):
        yield step(f"`/{part}`", "GET", f"{model}/versions/1/{part}")
    yield step("Report page", "GET", "/ui/models/risk/versions/1")
    yield step(
        "Score the file, logged, to CSV",
        "POST",
        f"{model}/predictions/batch",
        file,
        headers={"Accept": "text/csv"},
    )
    yield step("Report outcomes", "POST", f"{model}/outcomes", file)
    yield step("Look up an application", "GET", f"{model}/predictions?application_id={person}")
    yield step("Search the log", "GET", f"{model}/predictions?decision=refer")
    yield step("Monitoring", "GET", f"{model}/monitoring")
    yield step("Monitoring page", "GET", "/ui/models/risk/monitoring")
    yield step("Backtest, id3", "POST", f"{model}/backtests", json={"policy": {"approve_below": 0.1}})
    yield step("Export the log", "GET", f"{model}/predictions/export")
    yield step("Promote", "PUT", f"{model}/aliases/champion", json={"version": 1})
    yield step(
        "Append a record",
        "POST",
        "/v1/datasets/loans/records?wait=300",
        json=list(loan_book.loans(1, seed=9)),
    )
    yield step("Erase an application", "DELETE", f"{model}/applications/{person}")
    yield step("Erase a record", "DELETE", f"/v1/datasets/loans/records/{person}")
    yield step("Make a dataset of the log", "POST", f"{model}/datasets?wait=300", json={"name": "later"})
    yield step("Delete a dataset", "DELETE", "/v1/datasets/later")
    quiet = {
        "env": environment(server.database_url),
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    for command in (["train", "--target", "status", "--bad", "default"], ["score", "--dry-run"]):
        yield (
            f"`loanleaf {command[0]}`",
            lambda words=command: subprocess.check_call(
                [LOANLEAF, *words, file, "--model", "other"], **quiet
            ),
        )


def _disturbances(server: Server, file: Path) -> Iterator[Step]:
    model = "/v1/models/risk"
    yield "an import", lambda: _send(server, "PUT", "/v1/datasets/again?wait=300", file)
    yield "training", lambda: server.api.train("again", "risk", **CREDIT)
    yield "a batch", lambda: _send(server, "POST", f"{model}/predictions/batch", file)
    yield "a backtest", lambda: _send(server, "POST", f"{model}/backtests", json={})
    yield "an export", lambda: _send(server, "GET", f"{model}/predictions/export")


def _p99_during(server: Server, disturbance: Callable[[], object]) -> float:
    """Requests leave on a fixed schedule and are timed from when they were due, so a stall counts in full."""
    applicants, local = loan_book.applicants(1000), threading.local()

    def score(number: int, due: float) -> float:
        if not hasattr(local, "api"):
            local.api = server.client(server.api.key)
        local.api.score("risk", applicants[number % 1000], f"steady-{number}")
        return time.perf_counter() - due

    # This process's own garbage collection would add stalls of 50 ms and more.
    with garbage_collection_paused(), ThreadPoolExecutor(17) as pool:
        running, started, latencies = pool.submit(disturbance), time.perf_counter(), []
        while not running.done() or len(latencies) < STEADY_RATE:
            due = started + len(latencies) / STEADY_RATE
            time.sleep(max(due - time.perf_counter(), 0))
            latencies.append(pool.submit(score, len(latencies), due))
        running.result()
    return quantiles([each.result() for each in latencies], n=100)[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--databases", nargs="+", default=("sqlite", "postgres"))
    print(run(**vars(parser.parse_args())))
