"""A feature's bands, each with its points. Lenders call the whole a characteristic."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import fsum, sqrt
from typing import Any, Literal

from app.core.table import Value
from app.core.values import as_text

# `other` holds the rare categories, and any that training never saw.
BandKind = Literal["range", "categories", "other", "special_code", "blank"]


@dataclass(frozen=True)
class Band:
    kind: BandKind
    # On the default scale. More points mean less risk.
    points: int
    # The training records in it.
    good: int
    bad: int
    # A range holds the numbers with above < number <= up_to. None is no limit.
    above: float | None = None
    up_to: float | None = None
    # The categories, or the one special code.
    values: Sequence[float | str] = ()

    @property
    def is_ordinary(self) -> bool:
        return self.kind in ("range", "categories")

    @property
    def text(self) -> str:
        match self.kind:
            case "range":
                limits = (("over", self.above), ("up to", self.up_to))
                parts = [f"{word} {as_text(limit)}" for word, limit in limits if limit is not None]
                return ", ".join(parts) or "any number"
            case "categories":
                return ", ".join(map(str, self.values)) or "(erased)"
            case "special_code":
                return f"code {as_text(self.values[0])}"
            case "other":
                return "any other"
        return "blank"


@dataclass(frozen=True)
class Characteristic:
    """Its ranges come first, ascending. A category's last band but one is `other`. The last is `blank`."""

    name: str
    bands: Sequence[Band]

    @property
    def is_number(self) -> bool:
        return self.bands[0].kind == "range"

    @property
    def matters(self) -> bool:
        return len({band.points for band in self.bands}) > 1

    @property
    def best_points(self) -> int:
        """What points lost are counted from: the most that an ordinary value earns.

        A blank or a code may earn more. Counting from there would make the best number a reason to decline.
        """
        ordinary = (band.points for band in self.bands if band.is_ordinary)
        return max(ordinary, default=self.bands[0].points)

    @property
    def usual_loss(self) -> float:
        """The mean of the points lost by the training records with an ordinary value."""
        best = self.best_points
        losses = [(band.good + band.bad, best - band.points) for band in self.bands if band.is_ordinary]
        return sum(count * lost for count, lost in losses) / max(sum(count for count, _ in losses), 1)

    @property
    def spread(self) -> float:
        """The standard deviation of its points. Each band counts one extra record, so none is ignored."""
        weighted = [(band.good + band.bad + 1, band.points) for band in self.bands]
        records = sum(count for count, _ in weighted)
        mean = sum(count * points for count, points in weighted) / records
        return sqrt(fsum(count * (points - mean) ** 2 for count, points in weighted) / records)

    def without(self, categories: Collection[Value]) -> "Characteristic":
        bands = [
            replace(band, values=[value for value in band.values if value not in categories])
            if band.kind == "categories"
            else band
            for band in self.bands
        ]
        return replace(self, bands=bands)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Characteristic":
        return cls(data["name"], [Band(**band) for band in data["bands"]])
