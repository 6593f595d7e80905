"""The metrics, each a way to code features and to compare the codes."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from operator import getitem
from typing import Any

from app.core.coding import MAX_OWN_CODES, Coder, by_range, by_rank, by_value, special_codes
from app.core.knn.terms import Gap, Term, load_term
from app.core.learner import Sample
from app.core.risk_score import RiskScore

GOWER_STEPS = 128
# Bands, effects and settings are learned from this many records, which are a fair sample of the rest.
MAX_RECORDS_LEARNED_FROM = 40_000
LEARNED_BANDS = 24


@dataclass(frozen=True)
class RiskAxis:
    """Where an applicant stands by risk score: in which block, and on which level of the last term."""

    score: RiskScore
    cuts: Sequence[float]
    lowest: float
    levels_per_point: float
    top_level: int

    def locate(self, codes: Sequence[int]) -> tuple[float, int, int]:
        score = sum(map(getitem, self.score.effects, codes), self.score.base)
        return score, bisect_right(self.cuts, score), self.level(score)

    def level(self, score: float) -> int:
        level = int((score - self.lowest) * self.levels_per_point)
        return 0 if level < 0 else self.top_level if level > self.top_level else level


@dataclass(frozen=True)
class Metric:
    """A term for each feature, and one more if there is a risk axis. Terms count in 1/`unit`."""

    terms: Sequence[Term]
    unit: int
    importances: Sequence[float]
    axis: RiskAxis | None = None

    @property
    def step(self) -> int:
        """A record in another risk block is further away than any in the applicant's own."""
        return sum(term.most for term in self.terms) + 1 if self.axis and self.axis.cuts else 0

    @classmethod
    def load(cls, data: dict[str, Any]) -> "Metric":
        axis = data["axis"] and RiskAxis(**data["axis"] | {"score": RiskScore(**data["axis"]["score"])})
        return cls([load_term(term) for term in data["terms"]], data["unit"], data["importances"], axis)

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def make_coder(sample: Sample, position: int, metric: str, rare_below: int) -> Coder:
    column = sample.features[position]
    special = special_codes(sample, column.name)
    if column.type != "number":
        return by_value(column.values, sample.ids, rare_below, MAX_OWN_CODES if metric == "learned" else None)
    if metric == "overlap":
        return by_value(column.values, sample.ids, rare_below=1)
    if metric == "gower":
        return by_range(column.values, special, GOWER_STEPS)
    return by_rank(column.values[:MAX_RECORDS_LEARNED_FROM], special, LEARNED_BANDS)


def plain_metric(coders: Sequence[Coder], name: str) -> Metric:
    """Overlap counts the features that differ. Gower's distance is the mean over the features."""
    count = len(coders)
    if name == "overlap":
        return Metric([Gap(0, 1)] * count, 1, [1 / count] * count)
    return Metric(
        [Gap(coder.bands, GOWER_STEPS) for coder in coders], GOWER_STEPS * count, [1 / count] * count
    )
