"""The access log and Prometheus metrics. They name a route by its template, as a path can hold an id."""

import asyncio
import random
import re
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial

import prometheus_client
from msgspec import Struct
from msgspec.json import Encoder
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app import logs
from app.core.decision.policy import Decision
from app.services.jobs import queue
from app.services.scoring.entrance import Run
from app.store.database import Database


class _Histogram(Histogram):
    def observe_all(self, amounts: list[float]) -> None:
        """One update for each bucket, since each takes a lock and writes to a shared file."""
        self._sum.inc(sum(amounts))
        for bucket, count in Counter(map(partial(bisect_left, self._upper_bounds), amounts)).items():
            self._buckets[bucket].inc(count)


_REQUESTS = prometheus_client.Counter(
    "loanleaf_requests", "Requests answered.", ["method", "route", "status"]
)
_LATENCY = _Histogram(
    "loanleaf_request_duration_seconds",
    "Time from a request's headers to the end of its answer.",
    ["method", "route"],
    buckets=[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30],
)
_DECISIONS = prometheus_client.Counter(
    "loanleaf_decisions", "Predictions stored.", ["model", "version", "decision"]
)
_FLUSH_SECONDS = 0.05
# Keeps each flush too short to show in the latency.
_MAX_NOTED = 256
_ENCODER = Encoder()
_CALLERS_ID = re.compile(rb"[\w.:-]{1,100}")


def request_id_for(given: bytes | None) -> bytes:
    return given if given and _CALLERS_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)


class _Served(Struct, kw_only=True, gc=False):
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
        self._requests: list[_Served] = []
        self._decisions: dict[tuple[str, int], Counter[Decision | None]] = defaultdict(Counter)

    def note_requests(
        self, ids: Iterable[bytes], caller: str | None, method: str, route: str, status: int, started: float
    ) -> None:
        """`started` is by `time.perf_counter`."""
        if not self._requests:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        ended, seconds = datetime.now(UTC), time.perf_counter() - started
        self._requests += [
            _Served(
                time=ended,
                request_id=each.decode(),
                caller=caller,
                method=method,
                route=route,
                status=status,
                seconds=seconds,
            )
            for each in ids
        ]
        if len(self._requests) >= _MAX_NOTED:
            self.flush()

    def note_decisions(
        self, run: Run, decisions: Iterable[Decision | None] | Mapping[Decision | None, int]
    ) -> None:
        if not (run.plan.is_retry or run.plan.options.dry_run):
            self._decisions[run.serving.name, run.serving.number].update(decisions)

    def flush(self) -> None:
        requests, self._requests = self._requests, []
        durations = defaultdict(list)
        for request in requests:
            durations[request.method, request.route, request.status].append(request.seconds)
        for labels, each in durations.items():
            _REQUESTS.labels(*labels).inc(len(each))
            _LATENCY.labels(*labels[:2]).observe_all(each)
        while self._decisions:
            (model, version), counts = self._decisions.popitem()
            for decision, count in counts.items():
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
        for labels, count in queue.count_jobs(self._database).items():
            family.add_metric(labels, count)
        yield family
