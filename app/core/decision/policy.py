"""A policy: the cut-offs, rules, grades and wording under which a lender uses a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import log
from typing import Literal

from app.core.expressions import Expression, FieldType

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
    text_if_blank: str | None = None
    code_if_blank: str | None = None
    text_if_special: str | None = None
    code_if_special: str | None = None

    def __post_init__(self) -> None:
        if not (self.code.strip() and self.text.strip()):
            raise ValueError("a reason needs both a code and a text")


# A grade's terms are the lender's own, such as a rate and a limit. They are only passed on.
Terms = dict[str, str | bool | int | float | None]


@dataclass(frozen=True)
class PolicyRule:
    """A condition that declines or refers an applicant, whatever the score."""

    when: Expression
    then: Literal["decline", "refer"]
    code: str
    text: str


@dataclass(frozen=True)
class Grade:
    """A band of risk: the probabilities of bad that are under `below`, and not in an earlier grade."""

    grade: str
    below: float
    terms: Terms = field(default_factory=dict)


@dataclass(frozen=True)
class Policy:
    """Cut-offs on the probability of bad. Between them, ends included, a person decides."""

    approve_below: float
    decline_above: float
    refer_if_missing: tuple[str, ...] = ()
    points: PointsScale = PointsScale()
    reasons: Mapping[str, ReasonWording] = field(default_factory=dict)
    rules: tuple[PolicyRule, ...] = ()
    # The fields that a caller must send for the rules to be judged.
    fields: Mapping[str, FieldType] = field(default_factory=dict)
    # Safest first.
    grades: tuple[Grade, ...] = ()
    # The numbers that a counter-offer may change.
    adjustable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (0 <= self.approve_below <= 1 and 0 <= self.decline_above <= 1):
            raise ValueError("approve_below and decline_above are probabilities, from 0 to 1")
        if self.approve_below > self.decline_above:
            raise ValueError("approve_below must not be greater than decline_above")
        if len({rule.code for rule in self.rules}) < len(self.rules):
            raise ValueError("each rule needs a code of its own")
        if len({grade.grade for grade in self.grades}) < len(self.grades):
            raise ValueError("each grade needs a name of its own")
        if any(safer.below >= riskier.below for safer, riskier in pairwise(self.grades)):
            raise ValueError("each grade needs a `below` of its own")

    def decide(self, probability: float) -> Decision:
        """By the cut-offs alone. `Decider` makes the whole decision."""
        if probability < self.approve_below:
            return "approve"
        return "decline" if probability > self.decline_above else "refer"

    def score(self, probability: float) -> int:
        if not _MARGIN < probability < 1 - _MARGIN:
            probability = min(max(probability, _MARGIN), 1 - _MARGIN)
        points = self.points
        return round(points.offset + points.factor * log((1 - probability) / probability))
