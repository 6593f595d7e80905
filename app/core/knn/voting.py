"""From the neighbours that a search found to class probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.core.knn.search import Found, rings
from app.core.learner import Params


@dataclass(frozen=True)
class Vote:
    k: int
    by_distance: bool
    # How many extra votes are cast, split as the prior is.
    smoothing: float

    @classmethod
    def of(cls, params: Params) -> "Vote":
        return cls(params["k"], params.get("weighting") == "distance", params.get("smoothing", 0))

    def probabilities(self, found: Sequence[Found], prior: Sequence[float]) -> tuple[float, ...]:
        votes = _weigh(found, len(prior)) if self.by_distance else _count(found, len(prior))
        total = sum(votes)
        return tuple([share(own, total, prior[label], self.smoothing) for label, own in enumerate(votes)])


def share(votes: float, total: float, prior: float, smoothing: float) -> float:
    return (votes + smoothing * prior) / (total + smoothing) if total else prior


def distance_weights(ascending: Sequence[int]) -> list[float]:
    """By inverse square, softened: the furthest voter has 1 vote, and a copy of the applicant 121."""
    furthest = max(ascending, default=0)
    return [(11 * furthest / (10 * distance + furthest)) ** 2 if furthest else 1.0 for distance in ascending]


def _count(found: Sequence[Found], classes: int) -> Sequence[float]:
    votes = [0] * classes
    for measured, chosen in found:
        for label, records in enumerate(measured.block.by_class):
            votes[label] += (chosen & records).bit_count()
    return votes


def _weigh(found: Sequence[Found], classes: int) -> Sequence[float]:
    # Counted first and weighed after, so that rounding cannot depend on which block holds a record.
    counts: dict[int, list[int]] = {}
    for distance, measured, ring in rings(found):
        by_class = counts.setdefault(distance, [0] * classes)
        for label, records in enumerate(measured.block.by_class):
            by_class[label] += (ring & records).bit_count()
    weighted = list(zip(distance_weights(list(counts)), counts.values(), strict=True))
    return [sum(weight * by_class[label] for weight, by_class in weighted) for label in range(classes)]
