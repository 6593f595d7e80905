"""From a probability of bad to a decision and a score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import log
from typing import Literal

Decision = Literal["approve", "refer", "decline"]

# Probabilities are scored as at least this far from 0 and 1, where the odds are infinite.
_MARGIN = 1e-6
_LARGEST = 1e6


@dataclass(frozen=True)
class PointsScale:
    """`base_score` at `base_odds` good loans to one bad; `points_to_double` more at twice those odds."""

    base_score: float = 600.0
    base_odds: float = 50.0
    points_to_double: float = 20.0

    def __post_init__(self) -> None:
        if not abs(self.base_score) <= _LARGEST:
            raise ValueError(f"base_score must lie within {_LARGEST:,.0f} of zero")
        if not (0 < self.base_odds <= _LARGEST and 0 < self.points_to_double <= _LARGEST):
            raise ValueError(f"base_odds and points_to_double must be above 0 and at most {_LARGEST:,.0f}")

    @cached_property
    def factor(self) -> float:
        return self.points_to_double / log(2)

    @cached_property
    def offset(self) -> float:
        return self.base_score - self.factor * log(self.base_odds)


@dataclass(frozen=True)
class ReasonWording:
    """How a feature is named to an applicant when it counted against them."""

    code: str
    text: str

    def __post_init__(self) -> None:
        if not (self.code.strip() and self.text.strip()):
            raise ValueError("a reason needs both a code and a text")


@dataclass(frozen=True)
class Policy:
    """Cut-offs on the probability of bad. Between them, ends included, a person decides."""

    approve_below: float
    decline_above: float
    refer_if_missing: tuple[str, ...] = ()
    points: PointsScale = PointsScale()
    reasons: Mapping[str, ReasonWording] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (0 <= self.approve_below <= 1 and 0 <= self.decline_above <= 1):
            raise ValueError("approve_below and decline_above are probabilities, from 0 to 1")
        if self.approve_below > self.decline_above:
            raise ValueError("approve_below must not be greater than decline_above")

    def decide(self, probability: float) -> Decision:
        if probability < self.approve_below:
            return "approve"
        return "decline" if probability > self.decline_above else "refer"

    def score(self, probability: float) -> int:
        if not _MARGIN < probability < 1 - _MARGIN:
            probability = min(max(probability, _MARGIN), 1 - _MARGIN)
        points = self.points
        return round(points.offset + points.factor * log((1 - probability) / probability))
