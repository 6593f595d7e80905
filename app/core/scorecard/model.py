"""A fitted scorecard. The probability follows from the whole points, so the two cannot disagree."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from math import fsum
from typing import Any

from app.core.coding import ValueMap, row_mapper
from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation, PointsEarned
from app.core.impacts import MAX_REASONS
from app.core.learner import BAD, DEFAULT_SCALE, Estimate, Params
from app.core.logistic import logistic
from app.core.scorecard import points_table
from app.core.scorecard.bands import Characteristic
from app.core.table import Row, Value

# On a scale where a total can end in a half, this makes the score round up, and never by chance.
ROUNDING_NUDGE = 1e-7


def log_odds_of(points: float) -> float:
    """The log-odds of a bad loan at this score on the default scale."""
    return (DEFAULT_SCALE.offset - points - ROUNDING_NUDGE) / DEFAULT_SCALE.factor


@lru_cache(maxsize=4096)
def _estimate_at(points: int) -> Estimate:
    probability = logistic(log_odds_of(points))
    return Estimate((1 - probability, probability))


class Scorecard:
    def __init__(self, params: Params, base_points: int, characteristics: Sequence[Characteristic]) -> None:
        self.params = dict(params)
        self.base_points = base_points
        self.characteristics = characteristics
        self._used = {at: each for at, each in enumerate(characteristics) if each.matters}
        self._positions = list(self._used)
        self._usual_losses = [each.usual_loss for each in self._used.values()]
        self._band_numbers = row_mapper(
            [_value_map(at, each, range(len(each.bands))) for at, each in self._used.items()]
        )
        # Scoring takes the points lost from the best total, so one look-up serves the reasons too.
        self._best_total = base_points + sum(each.best_points for each in characteristics)
        self._points_lost = row_mapper(
            [
                _value_map(at, each, [each.best_points - band.points for band in each.bands])
                for at, each in self._used.items()
            ]
        )

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        lost = self._points_lost(row)
        total = self._best_total - sum(lost)
        estimate = _estimate_at(total)
        probability = estimate.probabilities[BAD]
        if probability < reasons_from:
            return estimate
        impacts: list[tuple[int, float]] = []
        for most in sorted(lost, reverse=True)[:MAX_REASONS]:
            at = lost.index(most)
            # To lose less than most people do is no further reason: "too low" would be said of a good value.
            if most <= 0 or (impacts and most < self._usual_losses[at]):
                break
            lost[at] = 0  # so that an equal loss finds the next feature
            impacts.append((self._positions[at], probability - _estimate_at(total + most).probabilities[BAD]))
        return Estimate(estimate.probabilities, tuple(impacts))

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        return [self.estimate(row, reasons_from) for row in rows]

    def log_odds(self, rows: Iterable[Row]) -> list[float]:
        """Of a bad loan, for each row."""
        return [log_odds_of(self._best_total - sum(lost)) for lost in map(self._points_lost, rows)]

    def features_used(self, row: Row) -> Collection[int]:
        return self._used.keys()

    def importances(self) -> Sequence[float]:
        spreads = [each.spread for each in self.characteristics]
        total = fsum(spreads) or 1.0
        return [spread / total for spread in spreads]

    def set_reference(self, approved: Sequence[Sequence[Value]]) -> None:
        """Points lost are counted from each feature's best band, whoever is approved."""

    def explain(self, row: Row, classes: Sequence[str], scale: PointsScale = DEFAULT_SCALE) -> Explanation:
        lines = [PointsEarned(None, "base points", points_table.rescaled_base(self.base_points, scale))]
        for each, number in zip(self._used.values(), self._band_numbers(row), strict=True):
            band = each.bands[number]
            lines.append(PointsEarned(each.name, band.text, points_table.rescaled(band.points, scale)))
        total = fsum(line.points for line in lines)
        lowest, highest = points_table.score_limits(scale)
        if beyond := min(max(total, lowest), highest) - total:
            lines.append(PointsEarned(None, "beyond the end of the scale", points_table.tidy(beyond)))
        return {"points": lines}

    def points_table(self, scale: PointsScale = DEFAULT_SCALE) -> points_table.PointsTable:
        return points_table.points_table(self.base_points, self.characteristics, scale)

    def without(self, ids: Collection[str], categories: Mapping[int, Collection[Value]]) -> "Scorecard":
        """It keeps its counts, edges and points, and forgets the categories."""
        kept = [each.without(categories.get(at, ())) for at, each in enumerate(self.characteristics)]
        return Scorecard(self.params, self.base_points, kept)

    def to_data(self) -> dict[str, Any]:
        characteristics = [asdict(each) for each in self.characteristics]
        return {"params": self.params, "base_points": self.base_points, "characteristics": characteristics}


def load(data: dict[str, Any]) -> Scorecard:
    characteristics = [Characteristic.from_data(each) for each in data["characteristics"]]
    return Scorecard(data["params"], data["base_points"], characteristics)


def _value_map(position: int, characteristic: Characteristic, results: Sequence[int]) -> ValueMap:
    """Finds a value's band, and gives that band's result."""
    bands = characteristic.bands
    known: dict[Value, int] = {value: results[at] for at, band in enumerate(bands) for value in band.values}
    known[None] = results[-1]
    if characteristic.is_number:
        return ValueMap(position, known, [band.up_to for band in bands if band.up_to is not None], results)
    return ValueMap(position, known, None, [results[-2]])
