"""From the neighbours that a search found to class probabilities."""

from collections.abc import Iterable, Sequence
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

    def probabilities(self, found: Iterable[Found], prior: Sequence[float], unit: int) -> tuple[float, ...]:
        votes: list[float] = [0] * len(prior)
        if self.by_distance:
            for distance, block, ring in sorted(rings(found), key=lambda ring: ring[0]):
                for label, records in enumerate(block.by_class):
                    votes[label] += (ring & records).bit_count() * weight(distance / unit)
        else:
            for measured, chosen in found:
                for label, records in enumerate(measured.block.by_class):
                    votes[label] += (chosen & records).bit_count()
        return self.shares(votes, prior)

    def shares(self, votes: Sequence[float], prior: Sequence[float]) -> tuple[float, ...]:
        total = sum(votes) + self.smoothing
        if not total:
            return tuple(prior)
        return tuple(
            [(own + self.smoothing * share) / total for own, share in zip(votes, prior, strict=True)]
        )


def weight(distance: float) -> float:
    return 1 / (1 + distance) ** 2
