"""Number columns that move together, and whether the gap between two of them gives the outcome away."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import combinations
from math import isclose, isfinite, sqrt
from statistics import StatisticsError, linear_regression
from typing import cast

from app.core.bits import RecordSet, having
from app.core.evaluation import auc
from app.core.table import Value
from app.core.training.leaks.evidence import surely_reaches
from app.core.training.signals import Signal, numbers_among

Numbers = Sequence[float | None]

_MAX_PER_CLASS = 400
_MAX_PAIRS = 600
_MIN_SHARED = 20
_CLOSE = 0.4
_MIN_FILLED = 3
_SUMS_TRIED = 40


class Correlations:
    """How closely columns move together among good loans, where the outcome cannot be the cause."""

    def __init__(self, signals: Mapping[str, Signal]) -> None:
        self._sets = {name: _upper_half(signal.good) for name, signal in signals.items() if signal.is_number}

    def between(self, first: str, second: str) -> float:
        """From 0 to 1: the correlation, either way, of being above the median."""
        if first not in self._sets or second not in self._sets:
            return 0.0
        (filled, high), (other_filled, other_high) = self._sets[first], self._sets[second]
        shared = (filled & other_filled).bit_count()
        one, other = (high & other_filled).bit_count(), (other_high & filled).bit_count()
        spread = one * (shared - one) * other * (shared - other)
        if shared < _MIN_SHARED or not spread:
            return 0.0
        return abs(shared * (high & other_high).bit_count() - one * other) / sqrt(spread)

    def partners(self, name: str) -> list[str]:
        """The columns that move with this one, the closest first."""
        strengths = {other: self.between(name, other) for other in self._sets if other != name}
        return sorted((each for each in strengths if strengths[each] >= _CLOSE), key=lambda n: -strengths[n])

    def closest(self) -> list[tuple[str, str]]:
        close = (
            (strength, pair)
            for pair in combinations(self._sets, 2)
            if (strength := self.between(*pair)) >= _CLOSE
        )
        return [pair for _, pair in nlargest(_MAX_PAIRS, close, key=lambda entry: entry[0])]


def gap_auc(first: Signal, second: Signal, limit: float) -> float | None:
    """The AUC of the gap between two numbers, if it surely reaches the limit.

    Principal repaid and the amount lent agree for good loans, and part for bad ones.
    """
    goods = min(len(first.good), _MAX_PER_CLASS)
    xs, ys = (cast(Numbers, [*side.good[:goods], *side.bad[:_MAX_PER_CLASS]]) for side in (first, second))
    for gaps in _gaps(xs, ys, goods):
        finite = [gap if gap is not None and isfinite(gap) else None for gap in gaps]
        if surely_reaches(tallies := Signal(finite[:goods], finite[goods:], is_number=True).tallies, limit):
            return auc(tallies)
    return None


def add_up_to(part: Signal, other_part: Signal, whole: Signal) -> bool:
    """Whether two numbers make the third, to within rounding, as balance and repaid make the amount lent."""
    sides = ([*each.good[:_SUMS_TRIED], *each.bad[:_SUMS_TRIED]] for each in (part, other_part, whole))
    agree = [
        isclose(one + other, total, rel_tol=0.002)
        for one, other, total in zip(*sides, strict=True)
        if isinstance(one, float)
        and isinstance(other, float)
        and isinstance(total, float)
        and abs(other) > abs(total) / 100
    ]
    return len(agree) >= _MIN_SHARED and sum(agree) >= 0.8 * len(agree)


def filled_together(first: Signal, second: Signal) -> bool:
    """Whether the few loans for which one column has anything to say are among those of the other."""
    one, other = _unusual(first), _unusual(second)
    are_few = len(other) <= (len(first.good) + len(first.bad)) / 4
    return are_few and len(one) >= _MIN_FILLED and len(one & other) >= 0.9 * len(one)


def _unusual(signal: Signal) -> set[int]:
    values = [*signal.good, *signal.bad]
    usual = Counter(values).most_common(1)[0][0]
    return {position for position, value in enumerate(values) if value != usual}


def _gaps(xs: Numbers, ys: Numbers, goods: int) -> Iterator[Numbers]:
    """Their ratio, and the distance from the line that they follow for good loans."""
    points = [None if x is None or y is None else (x, y) for x, y in zip(xs, ys, strict=True)]
    yield [point[0] / size if point and (size := abs(point[0]) + abs(point[1])) else None for point in points]
    known = [point for point in points[:goods] if point]
    with suppress(StatisticsError, OverflowError, ValueError):
        slope, _ = linear_regression([x for x, _ in known], [y for _, y in known])
        yield [point[1] - slope * point[0] if point else None for point in points]


def _upper_half(values: Sequence[Value]) -> tuple[RecordSet, RecordSet]:
    """The records that have a value, and those of them that are above the median."""
    numbers = numbers_among(values)
    if not numbers:
        return 0, 0
    median = numbers[len(numbers) // 2]
    at_top = median == numbers[-1]
    codes = bytes(
        0 if value is None else 1 + (value >= median if at_top else value > median)
        for value in cast(Numbers, values)
    )
    return having(codes, (1, 2)), having(codes, (2,))
