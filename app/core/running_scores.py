"""The log-odds of every training record while an additive model is fitted.

They are held in one Python integer, three bytes a record, so that no step loops over records.
"""

from collections.abc import Sequence

from app.core.bits import RecordSet, bit_planes
from app.core.logistic import logistic

# Log-odds are whole multiples of 1/UNIT. Such numbers add up exactly, in any order.
UNIT = 2048

# Of a record's three bytes, the middle one is its level: log-odds from -16 to 16, in steps of 1/8.
# The top one holds `_WITHIN` unless the log-odds are outside that range.
_WITHIN = 128
_ZERO = _WITHIN << 16 | 128 << 8
_ALL_ONES_IF_ABOVE = bytes(255 * (top > _WITHIN) for top in range(256))
_ALL_ONES_UNLESS_BELOW = bytes(255 * (top >= _WITHIN) for top in range(256))

# Each level's probability, in 1/_CERTAIN, as a low and a high byte.
_CERTAIN = 2**16 - 1
_PROBABILITIES = [round(_CERTAIN * logistic((level - 128) * 256 / UNIT)) for level in range(256)]
_PROBABILITY_BYTES = [bytes(each >> shift & 255 for each in _PROBABILITIES) for shift in (0, 8)]


class RunningScores:
    def __init__(self, records: int, start: int) -> None:
        self._records = records
        self._ones = int.from_bytes(b"\1\0\0" * records, "little")
        # Records start evenly spread within a level, so that rounding down to levels is right on average.
        spread = b"".join(bytes([step * 157 % 256, 0, 0]) for step in range(256)) * (records // 256 + 1)
        self._scores = int.from_bytes(spread[: 3 * records], "little") + (_ZERO + start) * self._ones

    def add(self, codes: bytes, steps: Sequence[int]) -> None:
        """Adds to each record the step of its code. The steps span less than 32 log-odds."""
        lowest = min(steps)
        added = bytearray(3 * self._records)
        for byte in (0, 1):
            table = bytes((step - lowest) >> 8 * byte & 255 for step in steps).ljust(256, b"\0")
            added[byte::3] = codes.translate(table)
        self._scores += int.from_bytes(added, "little") + lowest * self._ones

    def expected(self, groups: Sequence[RecordSet]) -> list[float]:
        """For each group of records, the sum of their probabilities."""
        levels = self._levels()
        planes = [plane for table in _PROBABILITY_BYTES for plane in bit_planes(levels.translate(table))]
        return [
            sum([(group & plane).bit_count() << bit for bit, plane in enumerate(planes)]) / _CERTAIN
            for group in groups
        ]

    def _levels(self) -> bytes:
        scores = self._scores.to_bytes(3 * self._records, "little")
        levels, tops = scores[1::3], scores[2::3]
        if tops.count(_WITHIN) == self._records:
            return levels
        above = int.from_bytes(tops.translate(_ALL_ONES_IF_ABOVE))
        not_below = int.from_bytes(tops.translate(_ALL_ONES_UNLESS_BELOW))
        return (int.from_bytes(levels) & not_below | above).to_bytes(self._records)
