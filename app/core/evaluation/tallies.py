"""Scored loans, counted by score. Measures over these cannot depend on the order of the loans."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

# (probability of bad, good loans, bad loans). Measures take them in any order, and a score may repeat.
Tally = tuple[float, int, int]


def tally(scores: Sequence[float], is_bad: Iterable[int]) -> list[Tally]:
    """One tally for each score, lowest first."""
    loans, bad = Counter(scores), Counter(compress(scores, is_bad))
    return [(score, loans[score] - (count := bad.get(score, 0)), count) for score in sorted(loans)]


def merged(tallies: Iterable[Tally]) -> list[Tally]:
    """One tally for each score that has loans, lowest first."""
    result: list[Tally] = []
    for score, good, bad in sorted(tallies):
        if result and result[-1][0] == score:
            result[-1] = (score, result[-1][1] + good, result[-1][2] + bad)
        elif good or bad:
            result.append((score, good, bad))
    return result


def totals(tallies: Sequence[Tally]) -> tuple[int, int]:
    """The good loans and the bad ones."""
    return sum(good for _, good, _ in tallies), sum(bad for _, _, bad in tallies)


def bands(tallies: Iterable[Tally], count: int) -> list[list[Tally]]:
    """At most `count` runs of scores with about as many loans each. Equal scores stay together."""
    ordered = merged(tallies)
    loans = sum(totals(ordered))
    runs: dict[int, list[Tally]] = {}
    below = 0
    for score, good, bad in ordered:
        middle = below + (good + bad) / 2
        runs.setdefault(int(middle * count / loans), []).append((score, good, bad))
        below += good + bad
    return list(runs.values())


def pooled(tallies: Iterable[Tally], count: int, min_loans: int) -> list[Tally]:
    """At most `count` tallies of `min_loans` or more, each at the mean score of its loans."""
    runs: list[list[Tally]] = []
    for run in bands(tallies, count):
        if runs and sum(totals(runs[-1])) < min_loans:
            runs[-1] += run
        else:
            runs.append(run)
    if len(runs) > 1 and sum(totals(runs[-1])) < min_loans:
        runs[-2:] = [runs[-2] + runs[-1]]
    return [(_mean_score(run), *totals(run)) for run in runs]


def _mean_score(run: Sequence[Tally]) -> float:
    lowest = run[0][0]  # measured from here, a single score stays exact
    return lowest + sum((score - lowest) * (good + bad) for score, good, bad in run) / sum(totals(run))


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
