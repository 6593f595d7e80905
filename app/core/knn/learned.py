"""The learned metric."""

from collections.abc import Sequence

from app.core.knn.coding import Coder
from app.core.knn.metrics import Metric, RiskAxis
from app.core.knn.risk_score import RiskScore
from app.core.knn.terms import Gap, Lookup


def risk_metric(coders: Sequence[Coder], score: RiskScore, ordered: Sequence[float], weight: float) -> Metric:
    terms = [Lookup([[round(abs(a - b) * 6) for b in own] for a in own]) for own in score.effects]
    top = int((ordered[-1] - ordered[0]) * 12)
    return Metric([*terms, Gap(top + 1, top)], 6, RiskAxis(score, [], ordered[0], 12, top))
