"""The access log and Prometheus metrics. They name a route by its template, as a path can hold an id."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.json import Encoder
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app import logs
from app.core.policy import Decision
from app.services import jobs
from app.services.scoring import Run
from app.store.database import Database

_REQUESTS = Counter("loanleaf_requests", "Requests answered.", ["method", "route", "status"])
_LATENCY = Histogram(
    "loanleaf_request_duration_seconds",
    "Time from a request's headers to the end of its answer.",
    ["method", "route"],
    buckets=[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30],
)
_DECISIONS = Counter("loanleaf_decisions", "Predictions stored.", ["model", "version", "decision"])
_FLUSH_SECONDS = 0.05
# Keeps each flush too short to show in the latency.
_MOST_NOTED = 128
_ENCODER = Encoder()


class Served(Struct, kw_only=True, gc=False):
    """A line of the access log."""

    time: datetime
    level: str = "info"
    event: str = "request"
    request_id: str
    caller: str | None
    method: str
    route: str
    status: int
    seconds: float


class Journal:
    """Requests are noted as they end, then logged and counted together a moment later, at far less cost."""

    def __init__(self, access_log: bool) -> None:
        self._access_log = access_log
        self._requests: list[Served] = []
        self._decisions: dict[tuple[str, int, Decision | None], int] = defaultdict(int)

    def note_request(self, request: Served) -> None:
        if not self._requests:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._requests.append(request)
        if len(self._requests) >= _MOST_NOTED:
            self.flush()

    def note_decisions(self, run: Run, decision: Decision | None, count: int = 1) -> None:
        if not (run.plan.is_retry or run.plan.options.dry_run):
            self._decisions[run.serving.name, run.serving.number, decision] += count

    def flush(self) -> None:
        requests, self._requests = self._requests, []
        durations = defaultdict(list)
        for request in requests:
            durations[request.method, request.route, request.status].append(request.seconds)
        for labels, each in durations.items():
            _REQUESTS.labels(*labels).inc(len(each))
            observe = _LATENCY.labels(*labels[:2]).observe
            for seconds in each:
                observe(seconds)
        while self._decisions:
            (model, version, decision), count = self._decisions.popitem()
            _DECISIONS.labels(model, version, decision or "none").inc(count)
        if self._access_log and requests:
            logs.write(_ENCODER.encode_lines(requests))


def exposition(database: Database) -> bytes:
    """The counts of all this server's web processes, and the jobs of the whole database."""
    time.sleep(2 * _FLUSH_SECONDS)  # until every process has counted what it has answered so far
    registry = CollectorRegistry()
    registry.register(_Jobs(database))
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


class _Jobs(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily("loanleaf_jobs", "Jobs on record.", labels=["kind", "status"])
        for labels, count in jobs.count_jobs(self._database).items():
            family.add_metric(labels, count)
        yield family
