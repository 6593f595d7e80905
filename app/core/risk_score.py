"""An additive logistic model: each code of each feature adds its effect to the log-odds of a class.

It is the scorecard before rounding, and the measure by which k-NN's learned metric compares applicants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from math import fsum, log, sqrt
from operator import add, mul, sub
from typing import NamedTuple

from app.core.bits import by_code, having, picked
from app.core.coding import Coder
from app.core.directions import NO_EFFECT, RISING
from app.core.learner import Progress
from app.core.running_scores import UNIT, RunningScores

# Penalties, on the scale of the log-likelihood: on an effect's size, and on a step between adjacent bands.
SHRINKING = 8.0
SMOOTHING = 3.0
# A strong feature's effects are less likely to be noise. Its penalties are multiplied by
# USUAL_VARIANCE / (MIN_VARIANCE + the variance of its effects when it is fitted alone).
USUAL_VARIANCE, MIN_VARIANCE = 0.1, 0.02
# That variance counts its largest effect for this share more, as a rare value can be a strong one.
LARGEST_EFFECT_SHARE = 0.05
# The first passes take part of each step, so that features which say the same thing share the credit.
PASSES = (0.4, 0.7, 1.0, 1.0, 1.0)
# In log-odds. A Newton step overshoots where nearly all records are of one class.
MAX_STEP = 2.0


class CodedFeature(NamedTuple):
    """A code below `size` for each record. The first `bands` codes are a number's bands, in order."""

    codes: bytes
    size: int
    bands: int
    # As in `Sample.monotone`; None is free.
    direction: int | None
    # Whether it is a number with no effect that is never blank or a special code, and so tells nothing.
    is_ignored: bool

    @classmethod
    def of(cls, name: str, coder: Coder, codes: Sequence[int], monotone: Mapping[str, int]) -> "CodedFeature":
        direction = monotone.get(name) if coder.bands else None
        is_ignored = direction == NO_EFFECT and max(codes) < coder.bands
        return cls(bytes(codes), coder.size, coder.bands, direction, is_ignored)


@dataclass(frozen=True)
class RiskScore:
    base: float
    # By feature and code. The average record's effect is zero, as is that of a code which no record has.
    effects: Sequence[Sequence[float]]
    # The standard deviation of each feature's effect over the records.
    spreads: Sequence[float]

    def score_all(self, columns: Sequence[Sequence[int]]) -> list[float]:
        scores = [self.base] * len(columns[0])
        for effects, codes in zip(self.effects, columns, strict=True):
            scores = list(map(add, scores, map(effects.__getitem__, codes)))
        return scores


def fit_score(
    features: Sequence[CodedFeature], labels: Sequence[int], progress: Progress = lambda done: None
) -> RiskScore:
    """The log-odds of label 1, by backfitting: a penalised Newton step for one feature at a time."""
    ones = having(bytes(labels), [1])
    base = round(UNIT * log((ones.bit_count() + 0.5) / (len(labels) - ones.bit_count() + 0.5)))
    scores = RunningScores(len(labels), base)
    terms = [_Term(feature, ones) for feature in features]
    for done, stride in enumerate(PASSES, 1):
        for term in terms:
            term.improve(scores, stride)
        progress(done / len(PASSES))
    means, effects, spreads = zip(*(term.centred() for term in terms), strict=True)
    return RiskScore(base / UNIT + sum(means), list(effects), list(spreads))


class _Term:
    """One feature's effects while they are fitted, in 1/UNIT."""

    def __init__(self, feature: CodedFeature, ones: int) -> None:
        self._feature = feature
        self._groups = by_code(feature.codes, feature.size)
        self._counts = [group.bit_count() for group in self._groups]
        self._observed = [(group & ones).bit_count() for group in self._groups]
        self._effects = [0] * feature.size
        self._by_risk: list[int] = []
        rate = ones.bit_count() / len(feature.codes)
        steps = self._newton_step([count * rate for count in self._counts], penalty=0.5)
        if not feature.bands:
            # Beside other features a safer category can come out as the riskier, which reads as backwards.
            self._by_risk = sorted(compress(range(feature.size), self._counts), key=steps.__getitem__)
        alone = [min(abs(step), MAX_STEP) for step in steps]
        variance = self._mean_square(alone) + LARGEST_EFFECT_SHARE * max(alone) ** 2
        self._penalty = USUAL_VARIANCE / (MIN_VARIANCE + variance)

    def improve(self, scores: RunningScores, stride: float) -> None:
        if self._feature.is_ignored:
            return
        old = [effect / UNIT for effect in self._effects]
        best = self._newton_step(scores.expected(self._groups), self._penalty)
        # Each of these operations keeps the order of two bands, so the direction holds after every step.
        effects = [
            round(UNIT * ((1 - stride) * was + stride * max(was - MAX_STEP, min(new, was + MAX_STEP))))
            for was, new in zip(old, best, strict=True)
        ]
        scores.add(self._feature.codes, list(map(sub, effects, self._effects)))
        self._effects = effects

    def centred(self) -> tuple[float, list[float], float]:
        """In log-odds: the mean effect, each code's effect less that mean, and their standard deviation."""
        records = len(self._feature.codes)
        mean = round(sum(map(mul, self._effects, self._counts)) / records)
        effects = [
            (effect - mean) / UNIT if count or code < self._feature.bands else 0.0
            for code, (effect, count) in enumerate(zip(self._effects, self._counts, strict=True))
        ]
        return mean / UNIT, effects, sqrt(self._mean_square(effects))

    def _newton_step(self, expected: Sequence[float], penalty: float) -> list[float]:
        """Better effects, given how many records of each code the model now expects to have label 1."""
        bands, direction = self._feature.bands, self._feature.direction
        weights, targets = [], []
        for code, count in enumerate(self._counts):
            # As if the code's records all had their mean probability, which errs towards a shorter step.
            curvature = expected[code] * (1 - expected[code] / count) if count else 0.0
            weights.append(curvature + penalty * SHRINKING * (min(2 / bands, 1) if code < bands else 1))
            targets.append(self._observed[code] - expected[code] + curvature * self._effects[code] / UNIT)
        effects = _smoothed(targets, weights, bands, tie=penalty * SMOOTHING * (bands - 1))
        if direction is not None:
            effects[:bands] = _directed(effects[:bands], weights, direction)
        ordered = _directed(picked(effects, self._by_risk), picked(weights, self._by_risk), RISING)
        for code, effect in zip(self._by_risk, ordered, strict=True):
            effects[code] = effect
        return effects

    def _mean_square(self, effects: Sequence[float]) -> float:
        return fsum(map(mul, map(mul, effects, effects), self._counts)) / len(self._feature.codes)


def _smoothed(targets: list[float], weights: Sequence[float], bands: int, tie: float) -> list[float]:
    """Solves (weights + `tie` on each step) · effects = targets, which is tridiagonal over the bands."""
    diagonal = list(weights)
    for band in range(1, bands):
        diagonal[band - 1] += tie
        diagonal[band] += tie - tie * tie / diagonal[band - 1]
        targets[band] += targets[band - 1] * tie / diagonal[band - 1]
    effects = [target / weight for target, weight in zip(targets, diagonal, strict=True)]
    for band in reversed(range(bands - 1)):
        effects[band] += effects[band + 1] * tie / diagonal[band]
    return effects


def _directed(effects: Sequence[float], weights: Sequence[float], direction: int) -> list[float]:
    """Isotonic regression: adjacent bands are averaged until every step goes in the direction."""
    pools: list[tuple[float, float, int]] = []
    for mean, weight in zip(effects, weights, strict=False):
        size = 1
        while pools and (mean - pools[-1][0]) * direction <= 0:
            other_mean, other_weight, other_size = pools.pop()
            mean = (mean * weight + other_mean * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((mean, weight, size))
    return [mean for mean, _, size in pools for _ in range(size)]
