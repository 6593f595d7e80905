"""The access log and Prometheus metrics. They name a route by its template, as a path can hold an id."""

import asyncio
from collections.abc import Iterator, Mapping
from functools import cache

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
_FLUSH_SECONDS = 0.1

_requests, _latency, _decisions = cache(_REQUESTS.labels), cache(_LATENCY.labels), cache(_DECISIONS.labels)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    _requests(method, route, status).inc()
    _latency(method, route).observe(seconds)


def count_run(run: Run, decisions: Mapping[Decision | None, int]) -> None:
    if not (run.plan.is_retry or run.plan.options.dry_run):
        for decision, count in decisions.items():
            _decisions(run.serving.name, run.serving.number, decision or "none").inc(count)


def exposition(database: Database) -> bytes:
    """The counts of all this server's web processes, and the jobs of the whole database."""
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


class AccessLog:
    """Lines are written a moment late and together, which spares each request a system call."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def add(self, fields: dict[str, object]) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._lines.append(logs.line("info", "request", fields))

    def flush(self) -> None:
        logs.write(b"".join(self._lines))
        self._lines.clear()
