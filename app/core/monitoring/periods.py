"""The latest period with enough data: the fewest recent months that show an alarm, or that could have.

Outcomes arrive long after applications, so they have a period of their own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.core.monitoring import alarms
from app.core.monitoring.counting import BAD_MARK, GOOD_MARK, Counts
from app.core.monitoring.drift import Baseline, Figures, figures
from app.core.monitoring.performance import Performance

# With less, a quiet period says little, and must not hide an alarm in the month before it.
_AMPLE_PREDICTIONS, _AMPLE_OF_EACH_OUTCOME = 250, 150
# A month's loans have matured once this share of them has ended.
_MATURE_SHARE = 0.8


@dataclass(frozen=True)
class Latest(Figures):
    """The latest months with enough predictions. `outcomes` is of the latest with enough ended loans."""

    first_month: str
    last_month: str
    outcomes_first_month: str | None
    outcomes_last_month: str | None

    @property
    def alarms(self) -> list[alarms.Alarm]:
        return [*alarms.about_outcomes(self.outcomes), *alarms.about_applicants(self)]


class _OutcomePeriod(NamedTuple):
    outcomes: Performance
    first_month: str | None
    last_month: str | None


def latest(months: Mapping[str, Counts], baseline: Baseline) -> Latest | None:
    """None if there are no predictions."""
    if not months:
        return None
    counts = Counts(baseline.profile)
    for first_month in sorted(months, reverse=True):
        counts.merge(months[first_month])
        found = figures(counts, baseline)
        if counts.total >= _AMPLE_PREDICTIONS or any(alarms.about_applicants(found)):
            break
    ended = _outcome_period(months, baseline)
    return Latest(
        **vars(replace(found, outcomes=ended.outcomes)),
        first_month=first_month,
        last_month=max(months),
        outcomes_first_month=ended.first_month,
        outcomes_last_month=ended.last_month,
    )


def _outcome_period(months: Mapping[str, Counts], baseline: Baseline) -> _OutcomePeriod:
    """Months whose loans are largely still open lead only if they show an alarm, or if no other can."""
    ended = {month: count for month in months if (count := months[month].marked(GOOD_MARK + BAD_MARK))}
    newest = _recent_outcomes({month: months[month] for month in ended or months}, baseline)
    if not ended:
        return newest._replace(first_month=None, last_month=None)
    mature = [
        month for month in ended if ended[month] >= _MATURE_SHARE * (ended[month] + months[month].still_open)
    ]
    if len(mature) in (0, len(ended)) or any(alarms.about_outcomes(newest.outcomes)):
        return newest
    older = _recent_outcomes({month: months[month] for month in mature}, baseline)
    return newest if older.outcomes.bad_rate_status == "too_little_data" else older


def _recent_outcomes(months: Mapping[str, Counts], baseline: Baseline) -> _OutcomePeriod:
    counts = Counts(baseline.profile)
    for first_month in sorted(months, reverse=True):
        counts.merge(months[first_month])
        found = baseline.judge_outcomes(counts)
        rarer = min(found.bad, found.count - found.bad)
        if rarer >= _AMPLE_OF_EACH_OUTCOME or any(alarms.about_outcomes(found)):
            break
    return _OutcomePeriod(found, first_month, max(months))
