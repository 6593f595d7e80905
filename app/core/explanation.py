"""How a model reached one applicant's estimate, for a caller who asks with `explain`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from app.core.id3 import Step


@dataclass(frozen=True)
class Neighbour:
    """A training record that voted."""

    id: str
    distance: float
    label: str


@dataclass(frozen=True)
class PointsEarned:
    """One line of an applicant's scorecard. The lines add up to the score."""

    # None on a line that belongs to no feature, such as the base points.
    feature: str | None
    band: str
    points: int | float


class Explanation(TypedDict, total=False):
    """Each algorithm fills the part that it has."""

    path: "list[Step]"
    neighbours: list[Neighbour]
    points: list[PointsEarned]
