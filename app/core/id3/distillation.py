"""Steadier labels for a tree that has few records to learn from.

Low in such a tree, a few defaults more or less decide which feature wins. A small forest's probabilities
carry less of that luck, so the tree's splits are chosen on them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from math import isqrt, log
from operator import add, mul
from statistics import fmean

from app.core.id3.growing import grow_random
from app.core.id3.records import NodeRecords
from app.core.id3.settings import TreeSettings
from app.core.id3.smoothing import probabilities
from app.core.learner import BAD
from app.core.logistic import logistic

GUIDE_TREES = 16
# With this many records in the smaller class, their own labels are steady enough.
GUIDE_BELOW = 2000
MAX_GUIDED = 25_000
# A probability is written as this many copies of the record, the right share of them bad.
COPIES = 16
# A large sample gets down to a quarter as many, to stay near this size.
GUIDE_SIZE = 400_000
# The calibration has two numbers to learn, for which this many records are plenty.
CALIBRATION_RECORDS = 10_000


def usual_trees(records: NodeRecords) -> int:
    """How many trees `auto` gives a credit model's teacher."""
    return GUIDE_TREES if min(records.counts) < GUIDE_BELOW and records.size <= MAX_GUIDED else 0


def teacher_labels(records: NodeRecords, settings: TreeSettings, trees: int) -> NodeRecords | None:
    if not trees:
        return None
    copies = max(min(COPIES, GUIDE_SIZE // records.size), COPIES // 4)
    as_good: list[int] = []
    as_bad: list[int] = []
    owed = 0.5  # What rounding takes from one record is given to the next.
    for position, risk in _risks(records, settings, trees).items():
        owed += copies * risk
        count = min(int(owed), copies)
        owed -= count
        as_bad += [position] * count
        as_good += [position] * (copies - count)
    return NodeRecords.packed(records.numbering.sample, [as_good, as_bad])


def _risks(records: NodeRecords, settings: TreeSettings, trees: int) -> dict[int, float]:
    """By position, the forest's probability of bad, calibrated on the trees that did not see each record."""
    sample = records.numbering.sample
    positions = sorted(chain(*records.positions))
    rows = list(sample.rows_at(positions))
    member = replace(settings, min_leaf=3, max_leaves=64, max_depth=None, shrinkage=50, chance_penalty=0)
    sums = [0.0] * len(positions)
    unseen: dict[int, list[float]] = {position: [] for position in positions[:CALIBRATION_RECORDS]}
    for seed in range(trees):
        tree, rest = grow_random(records, member, isqrt(len(sample.codings)), seed)
        bad = probabilities(tree, member.shrinkage, sample.codings)[BAD]
        risks = dict(zip(positions, map(bad.__getitem__, tree.ends(rows)), strict=True))
        sums = list(map(add, sums, risks.values()))
        for position in unseen.keys() & chain(*rest.positions):
            unseen[position].append(risks[position])
    bads = set(records.positions[BAD])
    judged = [position for position, some in unseen.items() if some]
    calibrated = _calibration([fmean(unseen[at]) for at in judged], [at in bads for at in judged])
    return {at: calibrated(total / trees) for at, total in zip(positions, sums, strict=True)}


def _calibration(risks: Sequence[float], outcomes: Sequence[bool]) -> Callable[[float], float]:
    """A straight line in log-odds, since averaging makes a forest too unsure of itself.

    Newton's method, with a pull towards no change that keeps the line finite when the classes separate.
    """
    xs = list(map(_log_odds, risks))
    shift, slope = 0.0, 1.0
    for _ in range(8):
        fitted = [logistic(shift + slope * x) for x in xs]
        errors = [outcome - p for outcome, p in zip(outcomes, fitted, strict=True)]
        weights = [p * (1 - p) for p in fitted]
        weighted = list(map(mul, weights, xs))
        by_shift, by_slope = sum(errors) - shift, sum(map(mul, errors, xs)) - (slope - 1)
        a, b, c = sum(weights) + 1, sum(weighted), sum(map(mul, weighted, xs)) + 1
        steps = [
            (c * by_shift - b * by_slope) / (a * c - b * b),
            (a * by_slope - b * by_shift) / (a * c - b * b),
        ]
        caution = max(1.0, *map(abs, steps))
        shift, slope = shift + steps[0] / caution, slope + steps[1] / caution
    if slope <= 0:  # The forest has found nothing.
        shift, slope = _log_odds(fmean(outcomes)), 0.0
    return lambda risk: logistic(shift + slope * _log_odds(risk))


def _log_odds(probability: float) -> float:
    return log((probability + 1e-3) / (1 - probability + 1e-3))
