"""Single predictions at a steady rate, to see how other work delays them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

from app.core.garbage_collection import garbage_collection_paused
from app.demo import loan_book
from benchmarks.measure import duration
from tests.harness.server import Server

REQUESTS_PER_SECOND, MAX_AT_ONCE = 200, 16


def delays_during(server: Server, model: str, work: Callable[[], object]) -> str:
    """Requests leave on a fixed schedule and are timed from when they were due, so a stall counts in full.

    They go on for as long as the work does, and for a second at least.
    """
    applicants, local = loan_book.applicants(1000), threading.local()

    def score(number: int, due: float) -> float:
        if not hasattr(local, "api"):
            local.api = server.client(server.api.key)
        local.api.score(model, applicants[number % len(applicants)], f"steady-{number}")
        return time.perf_counter() - due

    def timed_work() -> float:
        work()
        return time.perf_counter() - started

    score(0, 0)  # loads the model
    # This process's own garbage collection would add stalls of 50 ms and more.
    with garbage_collection_paused(), ThreadPoolExecutor(MAX_AT_ONCE + 1) as pool:
        started, sent = time.perf_counter(), []
        running = pool.submit(timed_work)
        while not running.done() or len(sent) < REQUESTS_PER_SECOND:
            due = started + len(sent) / REQUESTS_PER_SECOND
            time.sleep(max(due - time.perf_counter(), 0))
            sent.append(pool.submit(score, len(sent), due))
    delays = [each.result() for each in sent]
    p99 = quantiles(delays, n=100, method="inclusive")[-1]
    return f"p99 {duration(p99)}, longest {duration(max(delays))}, in {duration(running.result())}"
