"""Choosing the settings that were not given, by leaving one record out at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import fsum, log, sqrt
from operator import sub
from typing import NamedTuple

from app.core.knn.model import Neighbours
from app.core.knn.search import rings
from app.core.knn.voting import distance_weights, share
from app.core.learner import Params

PROBES = 1500
# Quickest to search first.
RISK_WEIGHTS = (1.0, 0.3, 0.0)
K_BY_WEIGHTING = {"uniform": (1, 3, 7, 15, 31, 63, 127, 255), "distance": (3, 7, 15)}
# Smoothing as a multiple of k: at most 1, so that the neighbours always hold half the vote or more.
SMOOTHING_PER_VOTE = (1, 1 / 2, 1 / 4, 1 / 16)
# By how many standard errors a slower model has to beat a quicker one.
CLEAR_LEAD = 2.0


class Trial(NamedTuple):
    params: Params
    # Log loss, for each probe.
    losses: Sequence[float]


class _Probe(NamedTuple):
    """The other records around one record, by distance: how many there are, and how many share its class."""

    distances: Sequence[int]
    records: Sequence[int]
    agreeing: Sequence[int]
    prior: float

    def votes(self, k: int, weighting: str) -> tuple[float, float]:
        """For its own class, and in all."""
        voting = 1 + sum(count < k for count in accumulate(self.records))
        if weighting == "uniform":
            return sum(self.agreeing[:voting]), sum(self.records[:voting])
        weights = distance_weights(self.distances[:voting])
        return (
            sum(weight * count for weight, count in zip(weights, self.agreeing, strict=False)),
            sum(weight * count for weight, count in zip(weights, self.records, strict=False)),
        )


def try_votes(
    model: Neighbours, columns: Sequence[Sequence[int]], labels: Sequence[int], given: Params
) -> Iterator[Trial]:
    """The best k and smoothing for each weighting. `columns` and `labels` are those of the model's records."""
    # Validation refits on a part of the records, and k has to fit there too.
    limit = max(model.records // 3, 3 if model.records > 3 else 1)
    choices = {
        weighting: [given["k"]] if "k" in given else sorted({min(k, limit) for k in ks})
        for weighting, ks in K_BY_WEIGHTING.items()
        if given.get("weighting", weighting) == weighting
    }
    most = max(map(max, choices.values()))
    rows = zip(*(codes[:PROBES] for codes in columns), strict=True)
    probes = [_probe(model, list(row), label, most) for row, label in zip(rows, labels, strict=False)]
    for weighting, ks in choices.items():
        trials = (trial for k in ks for trial in _try_smoothing(probes, k, weighting, given))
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


def _probe(model: Neighbours, codes: list[int], label: int, k: int) -> _Probe:
    found, prior = model.search(codes, k + 1)
    # The search finds the record itself too.
    records, agreeing = Counter({0: -1}), Counter({0: -1})
    for distance, block, ring in rings(found):
        records[distance] += ring.bit_count()
        agreeing[distance] += (ring & block.by_class[label]).bit_count()
    distances = sorted(+records)
    return _Probe(distances, [records[d] for d in distances], [agreeing[d] for d in distances], prior[label])


def _try_smoothing(probes: Sequence[_Probe], k: int, weighting: str, given: Params) -> Iterator[Trial]:
    votes = [(*probe.votes(k, weighting), probe.prior) for probe in probes]
    for smoothing in [given["smoothing"]] if "smoothing" in given else [k * s for s in SMOOTHING_PER_VOTE]:
        losses = [-log(share(own, total, prior, smoothing) + 1e-6) for own, total, prior in votes]
        yield Trial({"k": k, "weighting": weighting, "smoothing": smoothing, **given}, losses)
