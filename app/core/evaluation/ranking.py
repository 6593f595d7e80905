"""How well scores put bad loans above good ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, fsum, log, sqrt

from app.core.evaluation.tallies import Tally, bands, merged, share, totals

_Z_95 = 1.959964


@dataclass(frozen=True)
class Interval:
    """A 95% confidence interval."""

    low: float
    high: float


@dataclass(frozen=True)
class RocPoint:
    """The shares of good and of bad loans that a cut-off would turn away."""

    false_positive_rate: float
    true_positive_rate: float


def auc(tallies: Iterable[Tally]) -> float | None:
    """The chance that a bad loan scores above a good one, a tie counting half."""
    ordered = merged(tallies)
    goods, bads = totals(ordered)
    return share(fsum(bad * good_below for _, bad, good_below, _ in _placements(ordered)), goods * bads)


def auc_interval(tallies: Iterable[Tally]) -> Interval | None:
    """DeLong's variance, applied to the log-odds so that the interval stays between 0 and 1."""
    ordered = merged(tallies)
    goods, bads = totals(ordered)
    area = auc(ordered)
    if area is None or min(goods, bads) < 2:
        return None
    if area in (0, 1):
        return Interval(area, area)
    variance = fsum(
        bad * (good_below / goods - area) ** 2 / (bads * (bads - 1))
        + good * (1 - bad_below / bads - area) ** 2 / (goods * (goods - 1))
        for good, bad, good_below, bad_below in _placements(ordered)
    )
    centre, reach = log(area / (1 - area)), _Z_95 * sqrt(variance) / (area * (1 - area))
    return Interval(1 / (1 + exp(reach - centre)), 1 / (1 + exp(-reach - centre)))


def gini(tallies: Iterable[Tally]) -> float | None:
    area = auc(tallies)
    return None if area is None else 2 * area - 1


def ks(tallies: Iterable[Tally]) -> float | None:
    """The widest gap between the shares of good and of bad loans below a cut-off."""
    ordered = merged(tallies)
    goods, bads = totals(ordered)
    gap = widest = 0
    for _, good, bad in ordered:
        gap += good * bads - bad * goods
        widest = max(widest, abs(gap))
    return share(widest, goods * bads)


def roc(tallies: Iterable[Tally], steps: int = 100) -> list[RocPoint]:
    """The curve from (0, 0) to (1, 1) in at most `steps` steps; empty without both outcomes."""
    runs = [totals(run) for run in bands(tallies, steps)]
    goods, bads = sum(good for good, _ in runs), sum(bad for _, bad in runs)
    if not (goods and bads):
        return []
    points = [RocPoint(0.0, 0.0)]
    good_above = bad_above = 0
    for good, bad in reversed(runs):
        good_above += good
        bad_above += bad
        points.append(RocPoint(good_above / goods, bad_above / bads))
    return points


def _placements(ordered: Sequence[Tally]) -> Iterator[tuple[int, int, float, float]]:
    """At each score: its good and bad loans, and those of each kind below it, with half of its own."""
    good_below = bad_below = 0
    for _, good, bad in ordered:
        yield good, bad, good_below + good / 2, bad_below + bad / 2
        good_below += good
        bad_below += bad
