"""The signs that a column knows how the loan ended."""

from collections import Counter
from collections.abc import Sequence
from math import comb, sqrt

from app.core.evaluation import Tally, auc, auc_interval, merged, totals
from app.core.table import Value
from app.core.training.signals import Signal

# The best honest columns, such as a past default, reach an AUC of about 0.87.
_COLUMN_AUC = 0.92
# What a sample's AUC must clear even at the low end of its interval, below the limit itself.
_AUC_DOUBT = 0.05
# Many columns are tried, so a sign must be far beyond chance.
_STANDARD_ERRORS = 4
_CHANCE = 1e-5
# For the few columns that something else points to already.
_FEWER_STANDARD_ERRORS = 3
_GREATER_CHANCE = 0.005


def gives_outcome_away(signal: Signal) -> str | None:
    """What shows it, if anything does."""
    if surely_reaches(signal.tallies, _COLUMN_AUC):
        return f"predicts the outcome with an AUC of {signal.strength:.2f}"
    good, bad = signal.good, signal.bad
    if marks(good, bad, at_least=0.1, times=50) or marks(good, bad, at_least=0.4, times=None):
        return "has one value for good loans, and others almost only for bad ones"
    if marks(bad, good, at_least=0.4, times=50):
        return "has one value for bad loans, and others almost only for good ones"
    if _isolates_most_bad_loans(signal.tallies):
        return "sets most bad loans apart from nearly all good ones"
    return None


def surely_reaches(tallies: Sequence[Tally], limit: float) -> bool:
    area = auc(tallies)
    if area is None or area < limit:
        return False
    interval = auc_interval(tallies)
    sure = interval is not None and interval.low >= limit - _AUC_DOUBT
    return sure and area - 0.5 >= _STANDARD_ERRORS * _standard_error(tallies)


def leans(signal: Signal) -> bool:
    """Whether the column differs at all between good and bad loans."""
    if signal.strength - 0.5 >= _FEWER_STANDARD_ERRORS * _standard_error(signal.tallies):
        return True
    return marks(signal.good, signal.bad, at_least=0, times=2, chance=_GREATER_CHANCE)


def _standard_error(tallies: Sequence[Tally]) -> float:
    """Of the AUC of pure noise."""
    goods, bads = totals(tallies)
    return sqrt((goods + bads + 1) / (12 * goods * bads))


def marks(
    quiet: Sequence[Value],
    marked: Sequence[Value],
    at_least: float,
    times: float | None,
    chance: float = _CHANCE,
) -> bool:
    """Whether a share `at_least` of one class departs from the value that the quiet class usually has.

    It must do so `times` as often as the quiet class does; with None, the quiet class must never do so.
    """
    usual, keeping = Counter(quiet).most_common(1)[0]
    strays, departing = len(quiet) - keeping, len(marked) - marked.count(usual)
    share = departing / len(marked)
    lopsided = share >= times * (strays + 1) / len(quiet) if times else not strays
    if share < at_least or not lopsided:
        return False
    ways = comb(len(marked), departing) * comb(len(quiet), strays)
    return ways / comb(len(marked) + len(quiet), departing + strays) < chance


def _isolates_most_bad_loans(tallies: Sequence[Tally]) -> bool:
    goods, bads = totals(tallies)
    good_above = bad_above = 0
    for _, good, bad in reversed(merged(tallies)):
        good_above += good
        bad_above += bad
        if bad_above >= max(bads / 2, 10):
            return bad_above / bads >= 100 * (good_above + 1) / goods
    return False
