"""What every algorithm is given to learn from, and what it can do once fitted."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Protocol, Self

from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation
from app.core.impacts import Impacts
from app.core.table import Column, Row, Value

Preset = Literal["auto", "textbook"]
Params = Mapping[str, Any]
Progress = Callable[[float], None]

DEFAULT_SCALE = PointsScale()

# Class numbers in a credit model.
GOOD, BAD = 0, 1

# Under `auto`, categories with fewer records than this are scored as one rare category.
RARE_BELOW = 10
# With at least this many of them, a category that training never saw is scored as rare too.
MANY_RARE = 5


@dataclass(frozen=True)
class Sample:
    """Training records, features sorted by name.

    The records are shuffled by their content, so any slice is a fair sample and is the same for any
    order of the file. Classes are numbered without regard to their spelling.
    """

    features: Sequence[Column]
    labels: Sequence[int]
    classes: int
    ids: Sequence[str]
    credit: bool
    # By feature name: +1 where risk may only rise with the value, -1 where it may only fall, 0 where the
    # value has no effect, though being blank or a special code still may. A feature that is absent is free.
    monotone: Mapping[str, int] = field(default_factory=dict)
    # By feature name: numbers that are codes and not quantities.
    special_codes: Mapping[str, Collection[float]] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        return zip(*(column.values for column in self.features), strict=True)

    def take(self, positions: Sequence[int]) -> "Sample":
        """The records at two or more positions."""
        pick = itemgetter(*positions)
        features = [Column(column.name, column.type, pick(column.values)) for column in self.features]
        return Sample(
            features,
            pick(self.labels),
            self.classes,
            pick(self.ids),
            self.credit,
            self.monotone,
            self.special_codes,
        )


class Estimate(NamedTuple):
    """One applicant's result. A tree returns the same object for everyone who ends at a node."""

    probabilities: tuple[float, ...]
    # Only in a credit model.
    impacts: Impacts = ()


class Learner(Protocol):
    """A fitted model. Rows and columns follow the order of the sample's features.

    Every value gets an answer, including blanks and categories that training never saw.
    """

    @property
    def params(self) -> Params:
        """The settings in force, given or tuned. Fitting with them tunes nothing."""

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        """`impacts` is filled at least when the probability of bad is `reasons_from` or more."""

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        """The same answers as `estimate`, for many applicants."""

    def features_used(self, row: Row) -> Collection[int]:
        """The positions of the features that enter this applicant's score."""

    def importances(self) -> Sequence[float]:
        """Each feature's share of the model; zero exactly for one that cannot affect any score."""

    def set_reference(self, approved: Sequence[Sequence[Value]]) -> None:
        """Measure `impacts` against these applicants, given by column. Called once, after fitting."""

    def explain(self, row: Row, classes: Sequence[str], scale: PointsScale = DEFAULT_SCALE) -> Explanation:
        """How the estimate came about. `classes` are the labels by class number; points are on `scale`."""

    def without(self, ids: Collection[str], categories: Mapping[int, Collection[Value]]) -> Self:
        """The model with these records erased. `categories`, by feature, are those that only they had."""

    def to_data(self) -> dict[str, Any]:
        """Plain JSON data from which the algorithm's `load` rebuilds this model."""
