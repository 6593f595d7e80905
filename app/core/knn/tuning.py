"""Choosing the settings that were not given, by leaving one record out at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import fsum, log, sqrt
from operator import mul, sub
from typing import NamedTuple

from app.core.knn.model import Neighbours
from app.core.knn.search import rings
from app.core.knn.voting import distance_weights, share
from app.core.learner import Params

RECORDS_LEFT_OUT = 1500
# Quickest to search first.
RISK_WEIGHTS = (1.0, 0.3, 0.0)
K_BY_WEIGHTING = {"uniform": (1, 3, 7, 15, 31, 63, 127, 255), "distance": (3, 7, 15)}
# Smoothing as a multiple of k: at most 1, so that the neighbours always hold half the vote or more.
SMOOTHING_PER_VOTE = (1, 1 / 2, 1 / 4, 1 / 16)
# By how many standard errors a slower model has to beat a quicker one.
CLEAR_LEAD = 2.0


class Trial(NamedTuple):
    params: Params
    # Weighted log loss, for each record left out.
    losses: Sequence[float]


class _LeftOut(NamedTuple):
    """The other records around one record, by distance: how many there are, and how many share its class."""

    distances: Sequence[int]
    records: Sequence[int]
    agreeing: Sequence[int]
    prior: float
    # How many records of its class it stands for.
    weight: float

    def votes(self, k: int, weighting: str) -> tuple[float, float]:
        """For its own class, and in all."""
        voting = 1 + sum(count < k for count in accumulate(self.records))
        if weighting == "uniform":
            return sum(self.agreeing[:voting]), sum(self.records[:voting])
        weights = distance_weights(self.distances[:voting])
        return sum(map(mul, weights, self.agreeing)), sum(map(mul, weights, self.records))


def try_votes(
    model: Neighbours, columns: Sequence[Sequence[int]], labels: Sequence[int], given: Params
) -> Iterator[Trial]:
    """The best k and smoothing for each weighting, given the codes and labels of the model's records."""
    # Validation refits on a part of the records, and k has to fit there too.
    limit = max(model.records // 3, 3 if model.records > 3 else 1)
    choices = {
        weighting: [given["k"]] if "k" in given else sorted({min(k, limit) for k in ks})
        for weighting, ks in K_BY_WEIGHTING.items()
        if given.get("weighting", weighting) == weighting
    }
    most = max(map(max, choices.values()))
    left_out = [
        _leave_out(model, [codes[at] for codes in columns], labels[at], most, weight)
        for at, weight in _positions_to_leave_out(labels)
    ]
    for weighting, ks in choices.items():
        trials = (trial for k in ks for trial in _try_smoothing(left_out, k, weighting, given))
        yield min(trials, key=lambda trial: fsum(trial.losses))


def choose(trials: Sequence[Trial]) -> Params:
    """From trials in order of speed."""
    best = trials[0]
    for trial in trials[1:]:
        gains = list(map(sub, best.losses, trial.losses))
        mean = fsum(gains) / len(gains)
        error = sqrt(fsum((gain - mean) ** 2 for gain in gains)) / len(gains)
        if mean > CLEAR_LEAD * error:
            best = trial
    return best.params


def _positions_to_leave_out(labels: Sequence[int]) -> Iterator[tuple[int, float]]:
    """As many records of each class as of any other, so that a rare class is heard; each with its weight."""
    by_class: dict[int, list[int]] = {}
    for position, label in enumerate(labels):
        by_class.setdefault(label, []).append(position)
    for positions in by_class.values():
        chosen = positions[: RECORDS_LEFT_OUT // len(by_class) + 1]
        yield from ((position, len(positions) / len(chosen)) for position in chosen)


def _leave_out(model: Neighbours, codes: list[int], label: int, k: int, weight: float) -> _LeftOut:
    found, prior = model.search(codes, k + 1)
    # The search finds the record itself too.
    records, agreeing = Counter({0: -1}), Counter({0: -1})
    for distance, measured, ring in rings(found):
        records[distance] += ring.bit_count()
        agreeing[distance] += (ring & measured.block.by_class[label]).bit_count()
    distances = sorted(+records)
    counts = [records[d] for d in distances], [agreeing[d] for d in distances]
    return _LeftOut(distances, *counts, prior[label], weight)


def _try_smoothing(left_out: Sequence[_LeftOut], k: int, weighting: str, given: Params) -> Iterator[Trial]:
    votes = [record.votes(k, weighting) for record in left_out]
    for smoothing in [given["smoothing"]] if "smoothing" in given else [k * s for s in SMOOTHING_PER_VOTE]:
        losses = [
            -record.weight * log(share(own, total, record.prior, smoothing) + 1e-6)
            for record, (own, total) in zip(left_out, votes, strict=True)
        ]
        yield Trial({"k": k, "weighting": weighting, "smoothing": smoothing, **given}, losses)
