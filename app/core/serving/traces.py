"""A trace is all that monitoring needs of a prediction, as short text of a fixed width.

It holds the month (6 digits), the decision's initial, the probability (a double, in 16 hex digits), and then
one character for the band of the score and of each feature. Joined traces can be counted by slicing.
"""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat, starmap
from math import inf, nextafter
from typing import Any

from app.core.decision.policy import Decision
from app.core.serving.features import BAND_NAMES, Feature
from app.core.serving.model import Profile
from app.core.table import Row

MONTH, DECISION, PROBABILITY, SCORE_BAND, FIRST_FEATURE = slice(0, 6), 6, slice(7, 23), 23, 24
MISSING, UNSEEN, BELOW, ABOVE = "-", "?", "<", ">"
_NO_DECISION = "-"
_MAX_CACHED_RESULTS = 1024
_DOUBLE = struct.Struct(">d")


def read_probability(digits: str) -> float:
    """Fewer than 16 digits give a coarser probability."""
    probability: float = _DOUBLE.unpack(bytes.fromhex(digits.ljust(16, "0")))[0]
    return probability


class Tracer:
    """Writes the traces of one version's predictions."""

    def __init__(self, profile: Profile) -> None:
        self._score_bands = profile.score_bands
        self._result = lru_cache(_MAX_CACHED_RESULTS)(self._work_out_result)
        self._banders = [
            (_number_bander if each.is_number else _category_bander)(each) for each in profile.features
        ]

    def traces(
        self, month: str, results: Iterable[tuple[Decision | None, float]], rows: Sequence[Row]
    ) -> list[str]:
        """`results` has each row's decision, and its probability of bad or of the likeliest class."""
        parts = zip(repeat(month), starmap(self._result, results), *self.bands(rows), strict=False)
        return list(map("".join, parts))

    def bands(self, rows: Sequence[Row]) -> Iterable[Iterable[str]]:
        """For each feature, the band of each row."""
        return map(map, self._banders, zip(*rows, strict=True))

    def _work_out_result(self, decision: Decision | None, probability: float) -> str:
        initial = decision[0] if decision else _NO_DECISION
        return f"{initial}{_DOUBLE.pack(probability).hex()}{self._score_bands.name_of(probability)}"


def _category_bander(feature: Feature) -> Callable[[Any], str]:
    class Bands(dict[str | None, str]):
        def __missing__(self, category: str) -> str:
            return UNSEEN

    last = len(feature.counts) - 1
    known: dict[str | None, str] = {
        category: BAND_NAMES[min(rank, last)] for rank, category in enumerate(feature.categories)
    }
    return Bands(known | {None: MISSING}).__getitem__


def _number_bander(feature: Feature) -> Callable[[Any], str]:
    """The name changes only at certain numbers, so one search among those finds it."""
    exact = [each for each in (feature.low, feature.high, *feature.special_codes) if each is not None]
    ends = sorted({*feature.edges, *exact, *(nextafter(each, -inf) for each in (0.0, *exact))})
    names = [_number_band(feature, value) for value in (*ends, inf)]
    return lambda value: MISSING if value is None else names[bisect_left(ends, value)]


def _number_band(feature: Feature, value: float) -> str:
    if feature.covers(value):
        return BAND_NAMES[bisect_left(feature.edges, value)]
    return BELOW if value < (feature.low or 0.0) else ABOVE
