"""Scoring over HTTP, as shipped, against FastAPI with ONNX Runtime. Needs the program `wrk`."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import orjson

from app.demo import loan_book
from benchmarks import peer_models
from benchmarks.measure import Comparison, Cost, compare, markdown
from benchmarks.usage import PeakMemory, cpu_seconds
from tests.harness.client import CREDIT
from tests.harness.server import Process, Server, wait_until
from tests.harness.storage import is_indexing

RECORDS, APPLICANTS, BATCH, CONNECTIONS = 30_000, 20_000, 1000, 32
# (work, path, body file, seconds a round), by algorithm.
CASES = {
    "id3": [
        ("One applicant over HTTP, id3", "predictions", "single", 3),
        ("1,000 applicants a request, id3, dry run", "predictions/batch?dry_run=true", "batch", 3),
        ("1,000 applicants a request, id3, logged", "predictions/batch", "batch", 3),
    ],
    "knn": [
        ("One applicant over HTTP, knn", "predictions", "single", 3),
        ("1,000 applicants a request, knn, logged", "predictions/batch", "batch", 8),
    ],
}


def run() -> list[Comparison]:
    loans, comparisons = list(loan_book.loans(RECORDS)), []
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(scratch, f"sqlite:///{scratch}/loanleaf.db") as server,
    ):
        folder = Path(scratch)
        _write_bodies(folder)
        server.api.upload(loans, "loans", id_column=loan_book.ID)
        key = server.client_with_role("analyst").key
        for algorithm, cases in CASES.items():
            server.api.train("loans", algorithm, **CREDIT, algorithm=algorithm)
            with _peer(algorithm, loans, folder) as (peer, peer_url):
                for work, path, bodies, seconds in cases:
                    ours = _load(
                        server, f"{server.url}/v1/models/{algorithm}/{path}", key, folder / bodies, seconds
                    )
                    theirs = _load(peer, f"{peer_url}/{path}", key, folder / bodies, seconds)
                    ours(), theirs()  # warms both up
                    comparisons.append(compare(work, "FastAPI, ONNX Runtime", ours, theirs))
    return comparisons


def _write_bodies(folder: Path) -> None:
    named = [(f"A-{number:06}", each) for number, each in enumerate(loan_book.applicants(APPLICANTS))]
    singles = [{"application_id": name, "applicant": each} for name, each in named]
    rows = [{"application_id": name, **each} for name, each in named]
    batches = [rows[start : start + BATCH] for start in range(0, APPLICANTS, BATCH)]
    for name, bodies in (("single", singles), ("batch", batches)):
        (folder / name).write_bytes(b"\n".join(map(orjson.dumps, bodies)))


@contextmanager
def _peer(algorithm: str, loans: list[loan_book.Loan], folder: Path) -> Iterator[tuple[Process, str]]:
    def is_up() -> bool:
        assert peer.process.poll() is None, peer.output
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/docs").is_success
        return False

    peer_models.save(algorithm, loans, folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script, url = Path(__file__).with_name("peer_server.py"), f"http://127.0.0.1:{port}"
    with Process(folder, None, script, folder, str(port), command=sys.executable) as peer:
        wait_until(is_up)
        yield peer, url


def _load(process: Process, url: str, key: str, bodies: Path, seconds: int) -> Callable[[], Cost]:
    command = [
        "wrk",
        "-t1",
        f"-c{CONNECTIONS}",
        f"-d{seconds}",
        "--timeout",
        "60",
        "-s",
        Path(__file__).with_name("requests.lua"),
    ]
    command += [
        "-H",
        f"Authorization: Bearer {key}",
        "-H",
        "Content-Type: application/json",
        url,
        "--",
        bodies,
    ]
    pid = process.process.pid

    def is_idle() -> bool:
        before = cpu_seconds(pid)
        time.sleep(0.2)
        return cpu_seconds(pid) - before < 0.03 and not (process.database_url and is_indexing(process))

    def measure() -> Cost:
        before = cpu_seconds(pid)
        with PeakMemory(pid) as memory:
            totals = json.loads(subprocess.check_output(command).splitlines()[-1])
        assert not totals["errors"], totals
        # Work that is left over counts as this side's CPU time, and must not run into the other's round.
        wait_until(is_idle)
        cpu, count = cpu_seconds(pid) - before, totals["requests"]
        return Cost(totals["seconds"] / count, cpu / count, memory.mb, totals["p99"])

    return measure


if __name__ == "__main__":
    print(markdown(run()))
