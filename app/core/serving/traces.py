"""A trace is all that monitoring needs of a prediction, as short text of a fixed width.

It holds the month (6 digits), the decision's initial, the probability (a double, in 16 hex digits), and then
one character for the band of the score and of each feature. Joined traces can be counted by slicing.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import starmap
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
    def __init__(self, profile: Profile) -> None:
        self._score_bands = profile.score_bands
        self._result = lru_cache(_MAX_CACHED_RESULTS)(self._work_out_result)
        self._banders = [
            (_NumberBands if each.is_number else _CategoryBands)(each) for each in profile.features
        ]

    def traces(
        self, month: str, results: Iterable[tuple[Decision | None, float]], rows: Sequence[Row]
    ) -> list[str]:
        """`results` has each row's decision, and its probability of bad or of the likeliest class."""
        parts = zip(starmap(self._result, results), self.bands(rows), strict=True)
        return [f"{month}{result}{bands}" for result, bands in parts]

    def _work_out_result(self, decision: Decision | None, probability: float) -> str:
        initial = decision[0] if decision else _NO_DECISION
        return f"{initial}{_DOUBLE.pack(probability).hex()}{self._score_bands.name_of(probability)}"

    def bands(self, rows: Sequence[Row]) -> list[str]:
        """The features' part of each row's trace."""
        if not rows:
            return []
        width = len(self._banders) + 1
        table = bytearray(b" ") * (width * len(rows))
        for place, (bander, column) in enumerate(zip(self._banders, zip(*rows, strict=True), strict=True)):
            table[place::width] = bander(column)
        return table.decode().split()


class _CategoryBands(dict[str | None, int]):
    def __init__(self, feature: Feature) -> None:
        last = len(feature.counts) - 1
        self.update({each: ord(BAND_NAMES[min(rank, last)]) for rank, each in enumerate(feature.categories)})
        self[None] = ord(MISSING)

    def __missing__(self, category: str) -> int:
        return ord(UNSEEN)

    def __call__(self, column: Sequence[Any]) -> bytes:
        return bytes(map(self.__getitem__, column))


class _NumberBands:
    """The name changes only at certain numbers, so one search among those finds it."""

    def __init__(self, feature: Feature) -> None:
        exact = [each for each in (feature.low, feature.high, *feature.special_codes) if each is not None]
        self._ends = sorted(
            {*feature.edges, *exact, *(nextafter(each, -inf) for each in (0.0, *exact)), -inf}
        )
        names = [MISSING, *(_number_band(feature, value) for value in (*self._ends[1:], inf))]
        self._names = "".join(names).encode()

    def __call__(self, column: Sequence[Any]) -> bytes:
        ends, names = self._ends, self._names
        return bytes([names[0 if value is None else bisect_left(ends, value)] for value in column])


def _number_band(feature: Feature, value: float) -> str:
    if feature.covers(value):
        return BAND_NAMES[bisect_left(feature.edges, value)]
    return BELOW if value < (feature.low or 0.0) else ABOVE
