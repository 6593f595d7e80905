"""An additive logistic model: each code of each feature adds its effect to the log-odds of a class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, log, sqrt, tanh
from operator import add, mul

from app.core.coding import Coder

# Penalties, on the scale of the log-likelihood: on an effect's size, and on a step between adjacent bands.
SHRINKING = 8.0
SMOOTHING = 3.0
# The first passes take part of each step, so that features which say the same thing share the credit.
PASSES = (0.3, 0.5, 0.8, 1.0, 1.0, 1.0)


@dataclass(frozen=True)
class RiskScore:
    base: float
    effects: Sequence[Sequence[float]]
    # The standard deviation of each feature's effect over the records.
    spreads: Sequence[float]

    def score_all(self, columns: Sequence[Sequence[int]]) -> list[float]:
        scores = [self.base] * len(columns[0])
        for effects, codes in zip(self.effects, columns, strict=True):
            scores = list(map(add, scores, map(effects.__getitem__, codes)))
        return scores


def fit_score(coders: Sequence[Coder], columns: Sequence[Sequence[int]], labels: Sequence[int]) -> RiskScore:
    """By backfitting: a Newton step for one feature at a time."""
    base = log((sum(labels) + 0.5) / (len(labels) - sum(labels) + 0.5))
    scores = [base] * len(labels)
    effects = [[0.0] * coder.size for coder in coders]
    for stride in PASSES:
        for coder, codes, own in zip(coders, columns, effects, strict=True):
            errors, curvatures = [0.0] * coder.size, [0.0] * coder.size
            for code, label, score in zip(codes, labels, scores, strict=True):
                probability = 0.5 + tanh(score * 0.5) * 0.5  # `logistic`, without the cost of a call
                errors[code] += label - probability
                curvatures[code] += probability * (1.0 - probability)
            best = _penalised(list(map(add, errors, map(mul, curvatures, own))), curvatures, coder.bands)
            steps = [max(-2.0, min(new - old, 2.0)) * stride for new, old in zip(best, own, strict=True)]
            own[:] = map(add, own, steps)
            scores = [score + steps[code] for score, code in zip(scores, codes, strict=True)]
    return _centred(base, effects, columns)


def _centred(base: float, effects: Sequence[list[float]], columns: Sequence[Sequence[int]]) -> RiskScore:
    """The average record's effect becomes zero, which is also the effect of a code that no record has."""
    spreads = []
    for own, codes in zip(effects, columns, strict=True):
        counts = Counter(codes)
        mean = fsum(own[code] * count for code, count in counts.items()) / len(codes)
        base += mean
        own[:] = [_binary(effect - mean) if code in counts else 0.0 for code, effect in enumerate(own)]
        spreads.append(sqrt(fsum(own[code] ** 2 * count for code, count in counts.items()) / len(codes)))
    return RiskScore(_binary(base), effects, spreads)


def _penalised(targets: list[float], curvatures: list[float], bands: int) -> list[float]:
    """Solves (curvatures + penalties) · effects = targets, which is tridiagonal over the bands."""
    diagonal = [
        h + SHRINKING * (min(2 / bands, 1) if code < bands else 1) for code, h in enumerate(curvatures)
    ]
    tie = SMOOTHING * (bands - 1)
    for band in range(1, bands):
        diagonal[band - 1] += tie
        diagonal[band] += tie - tie * tie / diagonal[band - 1]
        targets[band] += targets[band - 1] * tie / diagonal[band - 1]
    effects = [target / weight for target, weight in zip(targets, diagonal, strict=True)]
    for band in reversed(range(bands - 1)):
        effects[band] += effects[band + 1] * tie / diagonal[band]
    return effects


def _binary(number: float) -> float:
    """Whole multiples of a power of two add up exactly, in any order."""
    return round(number * 4096) / 4096
