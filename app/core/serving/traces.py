"""A trace is all that monitoring needs of a prediction, as short text of a fixed width.

It holds the month (6 digits), the decision's initial, the probability (a double, in 16 hex digits), and then
one character for the band of the score and of each feature. Joined traces can be counted by slicing.
"""

import struct
from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import call
from typing import Any

from app.core.policy import Decision
from app.core.serving.features import BAND_NAMES, Feature
from app.core.serving.model import Profile
from app.core.table import Row

MONTH, DECISION, PROBABILITY, SCORE_BAND, FIRST_FEATURE = slice(0, 6), 6, slice(7, 23), 23, 24
MISSING, UNSEEN, BELOW, ABOVE = "-", "?", "<", ">"
_NO_DECISION = "-"
_DOUBLE = struct.Struct(">d")


def read_probability(digits: str) -> float:
    """Fewer than 16 digits give a coarser probability."""
    probability: float = _DOUBLE.unpack(bytes.fromhex(digits.ljust(16, "0")))[0]
    return probability


class Tracer:
    def __init__(self, profile: Profile) -> None:
        self._score_bands = profile.score_bands
        self._banders = [_bander(feature) for feature in profile.features]

    def result(self, decision: Decision | None, probability: float) -> str:
        """The part after the month."""
        initial = decision[0] if decision else _NO_DECISION
        return f"{initial}{_DOUBLE.pack(probability).hex()}{self._score_bands.name_of(probability)}"

    def bands(self, rows: Sequence[Row]) -> list[str]:
        """The last part, for each row."""
        banders = self._banders
        return ["".join(map(call, banders, row)) for row in rows]


class _CategoryBands(dict[str | None, str]):
    def __missing__(self, category: str) -> str:
        return UNSEEN


def _bander(feature: Feature) -> Callable[[Any], str]:
    if not feature.is_number:
        last = len(feature.counts) - 1
        names = {category: BAND_NAMES[min(rank, last)] for rank, category in enumerate(feature.categories)}
        return _CategoryBands([*names.items(), (None, MISSING)]).__getitem__
    edges, low, high = feature.edges, feature.low or 0.0, feature.high or 0.0

    def band(value: float | None) -> str:
        if value is None:
            return MISSING
        if low <= value <= high or feature.covers(value):
            return BAND_NAMES[bisect_left(edges, value)]
        return BELOW if value < low else ABOVE

    return band
