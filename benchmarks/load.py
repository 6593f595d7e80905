"""Scoring requests, sent by the program `wrk` as fast as a server answers them."""

import csv
import io
import json
import secrets
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import httpx
import orjson

from app.demo import loan_book
from benchmarks.measure import Cost
from benchmarks.usage import PeakMemory, cpu_seconds
from tests.harness.client import as_csv
from tests.harness.server import Process, wait_until
from tests.harness.storage import is_indexing

APPLICANTS, ROWS_PER_BATCH = 20_000, 1000
Body = Literal["single", "json", "csv"]


@dataclass(frozen=True)
class Load:
    body: Body = "single"
    connections: int = 32
    dry_run: bool = False
    keyed: bool = False

    @property
    def path(self) -> str:
        return "predictions" + "/batch" * (self.body != "single") + "?dry_run=true" * self.dry_run


def contender(load: Load, server: Process, url: str, key: str, seconds: int) -> Callable[[], Cost]:
    """Checks one answer and warms the server up. Each call then measures a round."""
    url, pid, file = f"{url}/{load.path}", server.process.pid, server.folder / f"{load.body}.bodies"
    media_type = "text/csv" if load.body == "csv" else "application/json"
    headers = {"Authorization": f"Bearer {key}", "Content-Type": media_type, "Accept": media_type}
    _check(
        load.body, httpx.post(url, content=bodies(load.body)[0], headers=headers, timeout=60, verify=False)
    )
    file.write_bytes(b"".join(body + b"\0" for body in bodies(load.body)))
    command = ["wrk", "--threads=1", f"--connections={load.connections}", "--timeout=60"]
    command += [f"--script={Path(__file__).with_name('requests.lua')}"]
    command += [f"--header={name}: {value}" for name, value in headers.items()]

    def is_idle() -> bool:
        before = cpu_seconds(pid)
        time.sleep(0.2)
        return cpu_seconds(pid) - before < 0.03 and not (server.database_url and is_indexing(server))

    def measure(seconds: int = seconds) -> Cost:
        arguments = [f"--duration={seconds}", url, "--", file, *[secrets.token_hex(10)] * load.keyed]
        before = cpu_seconds(pid)
        with PeakMemory(pid) as memory:
            totals = json.loads(subprocess.check_output([*command, *arguments]).splitlines()[-1])
        assert not totals["errors"], totals
        # Work that is left over counts as this side's CPU time, and must not run into the other's round.
        wait_until(is_idle)
        cpu, count = cpu_seconds(pid) - before, totals["requests"]
        return Cost(totals["seconds"] / count, cpu / count, memory.mb, totals["p99"])

    measure(seconds=1)
    return measure


@cache
def bodies(kind: Body) -> list[bytes]:
    named = [(f"A-{number:06}", each) for number, each in enumerate(loan_book.applicants(APPLICANTS))]
    if kind == "single":
        return [orjson.dumps({"application_id": name, "applicant": each}) for name, each in named]
    rows = [{"application_id": name, **each} for name, each in named]
    write = as_csv if kind == "csv" else orjson.dumps
    return [write(rows[start : start + ROWS_PER_BATCH]) for start in range(0, APPLICANTS, ROWS_PER_BATCH)]


def _check(kind: Body, response: httpx.Response) -> None:
    """A batch is a 200 even if its rows fail, and `wrk` sees only the status."""
    assert response.status_code == 200, response.text
    if kind != "single":
        rows = csv.DictReader(io.StringIO(response.text)) if kind == "csv" else response.json()["predictions"]
        assert sum(bool(row.get("decision")) for row in rows) == ROWS_PER_BATCH, response.text[:1000]
