"""What an export needs besides the learner, and what its two languages have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from app.core.decision.policy import PointsScale
from app.core.expressions import Expression
from app.core.expressions.sql import lowered_spellings
from app.core.learner import DEFAULT_SCALE

Output = Literal["probability", "score"]


@dataclass(frozen=True)
class ExportContext:
    classes: Sequence[str]
    derived: Mapping[str, Expression] = field(default_factory=dict)
    # For a scorecard: the scale of its points, and which of its two results the SQL gives.
    scale: PointsScale = DEFAULT_SCALE
    output: Output = "probability"


class Dialect(Protocol):
    """Tests on the feature at a position. Only `blank` holds for a blank.

    Categories are compared trimmed and in lower case.
    """

    def blank(self, feature: int) -> str: ...

    def among(self, feature: int, values: Sequence[float | str]) -> str: ...

    def not_among(self, feature: int, values: Sequence[float | str]) -> str: ...

    def compare(self, feature: int, threshold: float, above: bool) -> str: ...

    def join(self, operator: Literal["and", "or"], parts: Sequence[str]) -> str: ...


def spellings(values: Sequence[float | str]) -> list[float | str]:
    """Numbers as they are, and categories as an engine may lower their usual spellings."""
    spelt: list[float | str] = []
    for value in values:
        spelt += lowered_spellings(value) if isinstance(value, str) else [value]
    return spelt
