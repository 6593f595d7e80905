"""The learned metric: a blend of how alike two applicants are in risk, and how alike they are in rank."""

from collections import Counter
from collections.abc import Sequence
from math import fsum

from app.core.directions import NO_EFFECT
from app.core.knn.metrics import Metric, RiskAxis
from app.core.knn.terms import Gap, Lookup, Term
from app.core.risk_score import CodedFeature, RiskScore, fit_score

# Distances are rounded to 1/unit. Ranks need the finer unit; a coarse one means fewer planes to add.
RISK_UNIT, RANK_UNIT = 4, 24
# How much more a difference in the whole score counts than the same difference in one feature's effect.
AXIS_WEIGHT = 2
# The rank distance between two different categories; the lowest and highest band of a number are 1 apart.
MISMATCH = 0.5
# A block of this size is searched in little more time than an empty one.
MIN_BLOCK_RECORDS = 2500
# Where only rank counts, a cut parts true neighbours, so it is made only to keep a large model quick.
MIN_RANK_BLOCK_RECORDS = 30_000
MAX_BLOCKS = 64
# With more than two classes, this many of the commonest each get a score against the rest.
MAX_SCORED_CLASSES = 8


class LearnedEffects:
    """What the learned metric knows of the classes, from which it can be built at any `risk_weight`."""

    def __init__(self, features: Sequence[CodedFeature], labels: Sequence[int], classes: int) -> None:
        self._features = features
        self._ordered: list[float] = []
        if classes == 2:
            self._scores = [fit_score(features, labels)]
            self._ordered = sorted(self._scores[0].score_all([feature.codes for feature in features]))
        else:
            scored = [label for label, _ in Counter(labels).most_common(MAX_SCORED_CLASSES)]
            self._scores = [fit_score(features, [own == c for own in labels]) for c in scored]

    def metric(self, risk_weight: float, records: int) -> Metric:
        unit = round(risk_weight * RISK_UNIT + (1 - risk_weight) * RANK_UNIT)
        terms: list[Term] = [self._term(at, risk_weight, unit) for at in range(len(self._features))]
        spreads = [fsum(own) for own in zip(*(score.spreads for score in self._scores), strict=True)]
        by_risk, by_rank = _shares(spreads), _shares([not each.is_ignored for each in self._features])
        shares = _shares(
            [risk_weight * a + (1 - risk_weight) * b for a, b in zip(by_risk, by_rank, strict=True)]
        )
        if not self._ordered:
            return Metric(terms, unit, shares)
        axis = self._axis(self._scores[0], risk_weight * AXIS_WEIGHT * unit, records)
        return Metric([*terms, Gap(axis.top_level + 1, axis.top_level)], unit, shares, axis)

    def _term(self, position: int, risk_weight: float, unit: int) -> Lookup:
        feature = self._features[position]
        effects = [score.effects[position] for score in self._scores]

        def distance(a: int, b: int) -> int:
            if feature.is_ignored or (feature.direction == NO_EFFECT and max(a, b) < feature.bands):
                return 0
            risk = fsum(abs(own[a] - own[b]) for own in effects) / len(effects)
            rank = abs(a - b) / feature.bands if max(a, b) < feature.bands else MISMATCH * (a != b)
            return round(unit * (risk_weight * risk + (1 - risk_weight) * rank))

        return Lookup([[distance(a, b) for b in range(feature.size)] for a in range(feature.size)])

    def _axis(self, score: RiskScore, levels_per_point: float, records: int) -> RiskAxis:
        ordered = self._ordered
        blocks = min(
            records // (MIN_BLOCK_RECORDS if levels_per_point else MIN_RANK_BLOCK_RECORDS), MAX_BLOCKS
        )
        cuts = sorted({ordered[len(ordered) * block // blocks] for block in range(1, blocks)} - {ordered[0]})
        top_level = int((ordered[-1] - ordered[0]) * levels_per_point)
        return RiskAxis(score, cuts, ordered[0], levels_per_point, top_level)


def _shares(amounts: Sequence[float]) -> list[float]:
    total = fsum(amounts) or 1.0
    return [amount / total for amount in amounts]
