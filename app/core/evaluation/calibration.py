"""How close probabilities come to what happened."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import fsum

from app.core.evaluation.tallies import Tally, bands, merged, share, totals


@dataclass(frozen=True)
class CalibrationBand:
    """The loans whose probability of bad is from `low` to `high`, ends included."""

    low: float
    high: float
    records: int
    predicted_bad_rate: float
    actual_bad_rate: float


def brier(tallies: Iterable[Tally]) -> float | None:
    """The mean squared error of the probability of bad."""
    ordered = merged(tallies)
    error = fsum(good * score**2 + bad * (1 - score) ** 2 for score, good, bad in ordered)
    return share(error, sum(totals(ordered)))


def calibration(tallies: Iterable[Tally], count: int = 10) -> list[CalibrationBand]:
    """At most `count` bands of about equal size, lowest risk first."""
    result = []
    for run in bands(tallies, count):
        goods, bads = totals(run)
        records = goods + bads
        expected = fsum(score * (good + bad) for score, good, bad in run)
        result.append(CalibrationBand(run[0][0], run[-1][0], records, expected / records, bads / records))
    return result
