"""A fitted scorecard. The probability follows from the whole points, so the two cannot disagree."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from math import fsum
from typing import Any

from app.core.coding import ValueMap, row_mapper
from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation, PointsEarned
from app.core.impacts import MAX_REASONS
from app.core.learner import BAD, DEFAULT_SCALE, Estimate, Params
from app.core.logistic import logistic
from app.core.memo import Memo
from app.core.scorecard import points_table
from app.core.scorecard.bands import Characteristic
from app.core.table import Row, Value

# On a scale where a total can end in a half, this makes the score round up, and never by chance.
ROUNDING_NUDGE = 1e-7

# A feature's position, what one of its bands loses times the number of ranks, and whether most lose more.
_Loss = tuple[int, int, bool]


def log_odds_of(points: float) -> float:
    """The log-odds of a bad loan at this score on the default scale."""
    return (DEFAULT_SCALE.offset - points - ROUNDING_NUDGE) / DEFAULT_SCALE.factor


def _estimate_at(log_odds: float) -> Estimate:
    probability = logistic(log_odds)
    return Estimate((1 - probability, probability))


class Scorecard:
    def __init__(self, params: Params, base_points: int, characteristics: Sequence[Characteristic]) -> None:
        self.params = dict(params)
        self.base_points = base_points
        self.characteristics = characteristics
        self._used = {at: each for at, each in enumerate(characteristics) if each.matters}
        # Scoring takes the points lost from the best total, so one look-up serves the reasons too.
        best_total = base_points + sum(each.best_points for each in characteristics)
        # A loss is packed with its feature's rank, so that one sort puts the first of equal losses on top.
        ranks = len(self._used) or 1
        self._losses: dict[int, _Loss] = {}
        maps = []
        for rank, (at, each) in enumerate(reversed(self._used.items())):
            best, usual, packed = each.best_points, each.usual_loss, []
            for band in each.bands:
                lost = best - band.points
                packed.append(lost * ranks + rank)
                self._losses[packed[-1]] = (at, lost * ranks, lost < usual)
            maps.append(_value_map(at, each, packed))
        self._packed_losses = row_mapper(maps)
        # Both go by the sum of a row's packed losses.
        all_ranks = sum(range(ranks))
        self._log_odds = log_odds = Memo[int, float](
            lambda packed: log_odds_of(best_total - (packed - all_ranks) // ranks)
        )
        self._estimates = Memo[int, Estimate](lambda packed: _estimate_at(log_odds[packed]))

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        packed = self._packed_losses(row)
        estimate = self._estimates[all_lost := sum(packed)]
        probability = estimate.probabilities[BAD]
        if probability < reasons_from:
            return estimate
        impacts: list[tuple[int, float]] = []
        packed.sort(reverse=True)
        for largest in packed[:MAX_REASONS]:
            at, lost, is_below_usual = self._losses[largest]
            # To lose less than most people do is no further reason: "too low" would be said of a good value.
            if lost <= 0 or (impacts and is_below_usual):
                break
            impacts.append((at, probability - self._estimates[all_lost - lost].probabilities[BAD]))
        return Estimate(estimate.probabilities, tuple(impacts))

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        return [self.estimate(row, reasons_from) for row in rows]

    def log_odds(self, rows: Iterable[Row]) -> list[float]:
        """Of a bad loan, for each row."""
        return self._log_odds.of_all(map(sum, map(self._packed_losses, rows)))

    @cached_property
    def _band_numbers(self) -> Callable[[Row], list[int]]:
        return row_mapper([_value_map(at, each, range(len(each.bands))) for at, each in self._used.items()])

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
