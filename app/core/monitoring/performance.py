"""Whether a version still ranks and predicts as it did on comparable validation loans.

Only approved loans have outcomes, and they span less risk than applicants do, so even a perfect model has a
lower AUC on them. The validation loans are therefore weighted to have the scores of the loans that ended.
That follows the cut-offs, the rules and the underwriters alike.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import fsum, hypot, inf, nextafter, sqrt
from typing import NamedTuple

from app.core import evaluation
from app.core.evaluation import CalibrationBand, Tally, share, totals
from app.core.monitoring.counting import PENDING_MARK, SEEN_MARK, Counts
from app.core.monitoring.significance import ERRORS, MIN_PREDICTIONS, Level

MIN_OF_EACH_OUTCOME = 20
# A range of scores with fewer validation loans than this is weighted together with the next.
_MIN_LOANS_PER_RANGE = 20
# With fewer comparable validation loans of either outcome, their AUC says nothing.
_MIN_TO_EXPECT = 5
# A smaller difference is of no concern, however sure it is.
_MIN_AUC_GAP, _MIN_BAD_RATE_RATIO = 0.03, 0.1
# Outcomes are scarce, and a fall in the AUC is one test in one direction.
_ERRORS_FOR_A_FALL = 2.5
# A score that has all but stopped ranking is not excused by a small validation sample.
_NEAR_CHANCE, _ERRORS_NEAR_CHANCE = 0.55, 1.5


@dataclass(frozen=True)
class Performance:
    """`count` is of loans that ended good or bad, without those `seen_in_training`.

    The expected figures are those of validation loans with the same scores, and the statuses compare with
    them. `validation_auc` is of all the validation loans. `still_open` are the pending loans, and an estimate
    of those not yet reported.
    """

    count: int
    bad: int
    pending: int
    still_open: int
    seen_in_training: int
    auc: float | None
    expected_auc: float | None
    validation_auc: float | None
    auc_status: Level
    predicted_bad_rate: float | None
    expected_bad_rate: float | None
    actual_bad_rate: float | None
    bad_rate_status: Level
    bands: list[CalibrationBand]


class _Weighted(NamedTuple):
    """Loans of one score, each of which stands for `weight` loans."""

    score: float
    good: int
    bad: int
    weight: float


def performance(
    counts: Counts, held_out: Sequence[Tally], score_edges: Iterable[float], validation_auc: float | None
) -> Performance:
    ended = evaluation.merged(counts.tallies())
    good, bad = totals(ended)
    # Where each range of scores starts. A band includes its upper edge, as the refer band does.
    starts = {nextafter(edge, inf) for edge in (*score_edges, *(high for _, high in counts.cutoffs))}
    alike = _weighted_like(ended, held_out, sorted(starts | {low for low, _ in counts.cutoffs}))
    predicted = share(fsum(score * (goods + bads) for score, goods, bads in ended), good + bad)
    auc = evaluation.auc(ended)
    expected_auc, auc_status = _judge_auc(auc, good, bad, alike)
    expected_bad_rate, bad_rate_status = _judge_bad_rate(predicted, good, bad, counts.still_open, alike)
    return Performance(
        count=good + bad,
        bad=bad,
        pending=counts.marked(PENDING_MARK),
        still_open=counts.still_open,
        seen_in_training=counts.marked(SEEN_MARK),
        auc=auc,
        expected_auc=expected_auc,
        validation_auc=validation_auc,
        auc_status=auc_status,
        predicted_bad_rate=predicted,
        expected_bad_rate=expected_bad_rate,
        actual_bad_rate=share(bad, good + bad),
        bad_rate_status=bad_rate_status,
        bands=evaluation.calibration(ended),
    )


def _weighted_like(ended: Sequence[Tally], held_out: Sequence[Tally], starts: list[float]) -> list[_Weighted]:
    """The validation loans, weighted so that each range of scores has as many as have ended there."""
    wanted: dict[int, int] = defaultdict(int)
    for score, good, bad in ended:
        wanted[bisect_right(starts, score)] += good + bad
    available = defaultdict(list)
    for tally in held_out:
        available[bisect_right(starts, tally[0])].append(tally)
    groups: list[tuple[int, list[Tally]]] = []
    loans, tallies = 0, list[Tally]()
    for place in range(min(wanted, default=0), max(wanted, default=-1) + 1):
        if loans := loans + wanted[place]:
            tallies += available[place]
        if sum(totals(tallies)) >= _MIN_LOANS_PER_RANGE:
            groups.append((loans, tallies))
            loans, tallies = 0, []
    if loans and groups:
        groups[-1] = (groups[-1][0] + loans, groups[-1][1] + tallies)
    return [_Weighted(*tally, loans / sum(totals(tallies))) for loans, tallies in groups for tally in tallies]


def _judge_auc(auc: float | None, good: int, bad: int, alike: list[_Weighted]) -> tuple[float | None, Level]:
    goods, bads = [(each.weight, each.good) for each in alike], [(each.weight, each.bad) for each in alike]
    if min(_effective_size(goods), _effective_size(bads)) < _MIN_TO_EXPECT:
        return None, "too_little_data"
    weighted: list[Tally] = [
        (each.score, each.good * each.weight, each.bad * each.weight)  # type: ignore[misc]
        for each in alike
    ]
    expected = evaluation.auc(weighted)
    if auc is None or expected is None or min(good, bad) < MIN_OF_EACH_OUTCOME:
        return expected, "too_little_data"
    # A loan's rank among those of the other outcome has a variance of about A(1 - A) / 3, for an AUC of A.
    middle = (auc + expected) / 2
    variance = middle * (1 - middle) / 3
    own_error = sqrt(variance * (1 / good + 1 / bad))
    error = hypot(own_error, sqrt(variance * (1 / _effective_size(goods) + 1 / _effective_size(bads))))
    margin = _ERRORS_FOR_A_FALL * error
    if auc < _NEAR_CHANCE:
        margin = min(margin, max(ERRORS * own_error, _ERRORS_NEAR_CHANCE * error))
    if expected - auc > max(_MIN_AUC_GAP, margin):
        return expected, "lower"
    return expected, "higher" if auc - expected > max(_MIN_AUC_GAP, ERRORS * error) else "as_expected"


def _judge_bad_rate(
    predicted: float | None, good: int, bad: int, still_open: int, alike: list[_Weighted]
) -> tuple[float | None, Level]:
    """Approval picks the loans whose risk was underestimated, so the prediction alone is too low a bar."""
    if predicted is None or not alike:
        return None, "too_little_data"
    loans = good + bad
    underestimate = fsum(each.weight * (each.bad - each.score * (each.good + each.bad)) for each in alike)
    expected = min(max(predicted + underestimate / loans, 0.0), 1.0)
    if loans < MIN_PREDICTIONS or good < MIN_OF_EACH_OUTCOME:
        return expected, "too_little_data"
    size = _effective_size([(each.weight, each.good + each.bad) for each in alike])
    common = (bad + expected * size) / (loans + size)
    error = sqrt(common * (1 - common) * (1 / loans + 1 / size))
    margin = _MIN_BAD_RATE_RATIO * expected + ERRORS * error
    if abs(bad / loans - expected) <= margin:
        return expected, "as_expected"
    if bad / loans < expected:
        return expected, "lower"
    # Bad loans end sooner than good ones, so the excess must hold even if every open loan is repaid.
    return expected, "higher" if bad / (loans + still_open) > expected + margin else "too_little_data"


def _effective_size(weights_and_counts: Sequence[tuple[float, int]]) -> float:
    """Kish's: how many unweighted loans would tell as much."""
    total = fsum(weight * count for weight, count in weights_and_counts)
    return share(total**2, fsum(weight**2 * count for weight, count in weights_and_counts)) or 0.0
