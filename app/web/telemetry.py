"""The access log and Prometheus metrics. They name a route by its template, as a path can hold an id."""

import asyncio
import math
import random
import re
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from msgspec.json import Encoder
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from app import logs
from app.core.decision.policy import Decision
from app.runtime import counters
from app.services.jobs import queue
from app.store.database import Database

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, math.inf)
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

    def note_request(
        self, request_id: str, caller: str | None, method: str, route: str, status: int, started: float
    ) -> None:
        """`started` is by `time.perf_counter`."""
        if not self._requests:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._requests.append(
            _Served(
                time=datetime.now(UTC),
                request_id=request_id,
                caller=caller,
                method=method,
                route=route,
                status=status,
                seconds=time.perf_counter() - started,
            )
        )
        if len(self._requests) >= _MAX_NOTED:
            self.flush()

    def count(
        self, model: str, version: int, decisions: Iterable[Decision | None] | Mapping[Decision | None, int]
    ) -> None:
        """Notes stored predictions: each one's decision, or how many there were of each."""
        self._decisions[model, version].update(decisions)

    def flush(self) -> None:
        requests, self._requests = self._requests, []
        durations = defaultdict(list)
        for request in requests:
            durations[request.method, request.route, request.status].append(request.seconds)
        # By what is counted, and then its labels.
        counts: dict[Any, float] = defaultdict(float)
        for (method, route, status), seconds in durations.items():
            seconds.sort()
            counts["requests", method, route, str(status)] = len(seconds)
            counts["seconds", method, route] += sum(seconds)
            for bound in _BUCKETS:
                counts["within", method, route, bound] += bisect_right(seconds, bound)
        while self._decisions:
            (model, version), decisions = self._decisions.popitem()
            for decision, count in decisions.items():
                counts["decisions", model, str(version), decision or "none"] = count
        if counts:
            counters.totals.add(counts)
        if self._access_log and requests:
            logs.write(_ENCODER.encode_lines(requests))


def exposition(database: Database, *more: Collector) -> bytes:
    """The counts of all this server's web processes, the jobs of the whole database, and `more`."""
    time.sleep(2 * _FLUSH_SECONDS)  # until every process has counted what it has answered so far
    registry = CollectorRegistry()
    for collector in (_Jobs(database), _Traffic(), *more):
        registry.register(collector)
    return generate_latest(registry)


class _Traffic(Collector):
    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily(
            "loanleaf_requests", "Requests answered.", labels=["method", "route", "status"]
        )
        latency = HistogramMetricFamily(
            "loanleaf_request_duration_seconds",
            "Time from a request's headers to the end of its answer.",
            labels=["method", "route"],
        )
        decisions = CounterMetricFamily(
            "loanleaf_decisions", "Predictions stored.", labels=["model", "version", "decision"]
        )
        totals = counters.totals.read()
        for (counted, *labels), total in totals.items():
            if counted == "seconds":
                buckets = [
                    (str(bound).replace("inf", "+Inf"), totals["within", *labels, bound])
                    for bound in _BUCKETS
                ]
                latency.add_metric(labels, buckets, total)
            elif counted != "within":
                (requests if counted == "requests" else decisions).add_metric(labels, total)
        yield from (requests, latency, decisions)


class _Jobs(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily("loanleaf_jobs", "Jobs on record.", labels=["kind", "status"])
        for labels, count in queue.count_jobs(self._database).items():
            family.add_metric(labels, count)
        yield family
