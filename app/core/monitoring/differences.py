"""Whether one model ranks loans better than another, by more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from statistics import NormalDist
from typing import Literal

from app.core import evaluation
from app.core.evaluation import Interval
from app.core.monitoring.performance import MIN_OF_EACH_OUTCOME

Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class AucComparison:
    """The challenger's AUC less the logged one, on the same `loans`."""

    loans: int
    bad: int
    auc_difference: float | None
    interval: Interval | None
    verdict: Literal["better", "worse", "no_clear_difference", "too_little_data"]


def compare_aucs(
    logged: Sequence[float], challenger: Sequence[float], is_bad: Sequence[int]
) -> AucComparison:
    """DeLong's test for two scores of the same loans.

    >>> compare_aucs([1, 2, 3, 4], [1, 3, 2, 4], [0, 1, 0, 1]).auc_difference
    0.25
    """
    loans, bad = len(is_bad), sum(is_bad)
    sizes = (loans - bad, bad)
    if not min(sizes):
        return AucComparison(loans, bad, None, None, "too_little_data")
    before, after = _placements(logged, is_bad), _placements(challenger, is_bad)
    sums, squares = [0.0, 0.0], [0.0, 0.0]
    for old, new, side in zip(logged, challenger, is_bad, strict=True):
        gain = after[side][new] - before[side][old]
        sums[side] += gain
        squares[side] += gain * gain
    difference = sums[1] / bad
    if min(sizes) < 2:
        return AucComparison(loans, bad, difference, None, "too_little_data")
    variance = fsum(
        max(square / size - difference**2, 0) / (size - 1)
        for square, size in zip(squares, sizes, strict=True)
    )
    interval = Interval(difference - Z_95 * sqrt(variance), difference + Z_95 * sqrt(variance))
    if min(sizes) < MIN_OF_EACH_OUTCOME:
        return AucComparison(loans, bad, difference, interval, "too_little_data")
    if interval.low <= 0 <= interval.high:
        return AucComparison(loans, bad, difference, interval, "no_clear_difference")
    return AucComparison(loans, bad, difference, interval, "better" if difference > 0 else "worse")


def _placements(scores: Sequence[float], is_bad: Sequence[int]) -> list[dict[float, float]]:
    """For a good loan and a bad one at each score, the share of its pairs that are in the right order."""
    tallies = evaluation.tally(scores, is_bad)
    goods, bads = evaluation.totals(tallies)
    of_good, of_bad = {}, {}
    good_below = bad_below = 0
    for score, good, bad in tallies:
        of_good[score] = 1 - (bad_below + bad / 2) / bads
        of_bad[score] = (good_below + good / 2) / goods
        good_below, bad_below = good_below + good, bad_below + bad
    return [of_good, of_bad]
