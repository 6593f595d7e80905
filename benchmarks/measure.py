"""Interleaved timing of Loanleaf and a peer, reported as a ratio of medians."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Cost:
    """Of one unit of work. Memory is given where the contender has a process to itself."""

    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None
    p99_seconds: float | None = None


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    ours: Cost
    theirs: Cost

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds


def timed(call: Callable[[], object], units: int = 1) -> Callable[[], Cost]:
    """A contender that runs in this process and does `units` of work a call."""

    def measure() -> Cost:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        return Cost((time.perf_counter() - wall) / units, (time.process_time() - cpu) / units)

    return measure


def compare(
    work: str, peer: str, ours: Callable[[], Cost], theirs: Callable[[], Cost], rounds: int = 5
) -> Comparison:
    our_costs, their_costs = zip(*((ours(), theirs()) for _ in range(rounds)), strict=True)
    return Comparison(work, peer, _median(our_costs), _median(their_costs))


def _median(costs: tuple[Cost, ...]) -> Cost:
    fields = zip(*(vars(cost).values() for cost in costs), strict=True)
    return Cost(*(None if None in values else median(values) for values in fields))


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def _describe(cost: Cost) -> str:
    parts = [f"CPU {duration(cost.cpu_seconds)}"]
    if cost.p99_seconds is not None:
        parts.append(f"p99 {duration(cost.p99_seconds)}")
    if cost.peak_mb is not None:
        parts.append(f"{cost.peak_mb:.0f} MB")
    return f"{duration(cost.seconds)} ({', '.join(parts)})"


def table_lines(comparisons: Iterable[Comparison]) -> Iterator[str]:
    yield "| Work | Loanleaf | Peer | Peer's cost | Ratio |"
    yield "|---|---|---|---|---|"
    for row in comparisons:
        ours, theirs = _describe(row.ours), _describe(row.theirs)
        yield f"| {row.work} | {ours} | {row.peer} | {theirs} | {row.ratio:.2f} |"


def markdown(comparisons: Iterable[Comparison]) -> str:
    return "\n".join(table_lines(comparisons))


def print_table(comparisons: Iterable[Comparison]) -> None:
    """Prints each row as soon as it is measured."""
    for line in table_lines(comparisons):
        print(line, flush=True)
