"""Fitting on earlier loans and testing on later ones, as a model in service is tested."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from app.core.evaluation import auc, share, tally
from app.core.learner import BAD, Progress
from app.core.table import Column, Value
from app.core.training.results import LoanPeriod, OutOfTime
from app.core.training.training_set import TrainingSet
from app.core.training.validation import MIN_RECORDS, Fit, HeldOut, fit_and_test

# From an ISO date to its year, quarter, month and day. Each sorts in order of time.
_CALENDARS: tuple[Callable[[str], str], ...] = (
    lambda day: day[:4],
    lambda day: f"{day[:4]}-Q{(int(day[5:7]) + 2) // 3}",
    lambda day: day[:7],
    lambda day: day[:10],
)
_MAX_PERIODS = 40
_TESTED_SHARE = 0.2
_MIN_TESTED = 10
# A period with fewer loans is not listed, since it would say when one or two people borrowed.
_MIN_SHOWN = 3


def out_of_time(all_dates: Column, records: TrainingSet, fit: Fit, progress: Progress) -> OutOfTime:
    """`all_dates` also covers the unfinished loans. Loans without a date take no part."""
    assert records.dates is not None
    sample = records.sample
    period_of = _periods(set(all_dates.values))
    loans = Counter(filter(None, map(period_of.get, all_dates.values)))
    shown = sorted(period for period, count in loans.items() if count >= _MIN_SHOWN)
    periods = list(map(period_of.get, records.dates.values))
    finished = Counter(filter(None, periods))
    bad = Counter(period for period, label in zip(periods, sample.labels, strict=True) if label == BAD)

    start = _first_test_period(finished, shown)
    earlier = [position for position, period in enumerate(periods) if period and period < start]
    later = [position for position, period in enumerate(periods) if period and period >= start]
    classes = Counter(map(sample.labels.__getitem__, earlier))
    testable = len(earlier) >= MIN_RECORDS and len(later) >= _MIN_TESTED
    held_out = None
    if testable and sum(count > 1 for count in classes.values()) > 1:
        _, held_out = fit_and_test(sample, earlier, later, fit, progress, "out_of_time")
    areas = _auc_by_period(held_out, periods) if held_out and sample.credit else {}
    return OutOfTime(
        all_dates.name,
        start if held_out else None,
        held_out.summary(records.classes, sample.credit) if held_out else None,
        [
            LoanPeriod(
                period,
                loans[period],
                finished[period],
                finished[period] / loans[period],
                share(bad[period], finished[period]) if sample.credit else None,
                areas.get(period),
            )
            for period in shown
        ],
    )


def _periods(days: Collection[Value]) -> dict[Value, str]:
    """Each date's period, in the plainest calendar that gives the most detail in a readable table."""
    best: dict[Value, str] = {}
    for calendar in _CALENDARS:
        periods: dict[Value, str] = {day: calendar(day) for day in days if isinstance(day, str)}
        if not best or len(set(best.values())) < len(set(periods.values())) <= _MAX_PERIODS:
            best = periods
    return best


def _first_test_period(finished: Mapping[str, int], candidates: Sequence[str]) -> str:
    def distance_from_fifth(start: str) -> float:
        later = sum(count for period, count in finished.items() if period >= start)
        return abs(later - _TESTED_SHARE * sum(finished.values())) if later >= _MIN_TESTED else float("inf")

    return min(candidates[1:], key=distance_from_fifth, default="")


def _auc_by_period(held_out: HeldOut, periods: Sequence[str | None]) -> dict[str | None, float | None]:
    scores, labels = defaultdict(list), defaultdict(list)
    for position, score, label in zip(held_out.positions, held_out.scores, held_out.labels, strict=True):
        scores[periods[position]].append(score)
        labels[periods[position]].append(label)
    return {period: auc(tally(scores[period], labels[period])) for period in scores}
