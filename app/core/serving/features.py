"""What training saw of each feature, against which applicants are checked and monitored."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from string import ascii_lowercase
from typing import Any

from app.core.banding import quantile_edges
from app.core.learner import MANY_RARE, RARE_BELOW
from app.core.table import Column, Value
from app.core.values import ColumnFormat

# A monitoring band is named by one letter.
BAND_NAMES = ascii_lowercase
_NUMBER_BANDS = 10
# Smaller categories share a band, since nearly empty bands make PSI noisy.
_MIN_BAND_SHARE = 0.02
# At each end of a number's range, at most one value in this many is set aside as an outlier.
_VALUES_PER_OUTLIER = 200


@dataclass(frozen=True)
class NumberBands:
    edges: Sequence[float]
    counts: Sequence[int]

    @classmethod
    def of(cls, ordered: Sequence[float]) -> "NumberBands":
        edges = quantile_edges(ordered, _NUMBER_BANDS)
        ends = [0, *(bisect_right(ordered, edge) for edge in edges), len(ordered)]
        return cls(edges, [end - start for start, end in pairwise(ends)])

    def name_of(self, value: float) -> str:
        return BAND_NAMES[bisect_left(self.edges, value)]


@dataclass(frozen=True)
class Feature:
    """A column as training saw it."""

    name: str
    format: ColumnFormat
    blanks: int
    # Training records in each monitoring band, blanks aside. A category's last band holds the small ones.
    counts: Sequence[int]
    # Numbers. The range leaves out special codes and outliers, and is None if nothing else was seen.
    edges: Sequence[float] = ()
    low: float | None = None
    high: float | None = None
    special_codes: Sequence[float] = ()
    # Categories, commonest first.
    categories: Sequence[str] = ()
    takes_new_as_rare: bool = False
    # +1 if the risk only rises with the number, -1 if it only falls, 0 if it has no effect; None if free.
    direction: int | None = None
    # False for a field that cannot change a score, which a caller need not send.
    required: bool = True

    @property
    def is_number(self) -> bool:
        return self.format.type == "number"

    @property
    def is_checked(self) -> bool:
        """False for a date, a text or an id that a derived field reads: nothing is kept of its values."""
        return bool(self.counts)

    @property
    def is_flag(self) -> bool:
        """Whether the only numbers seen were 0 and 1."""
        return (self.low, self.high) == (0, 1) and len(self.counts) <= 2 + len(self.special_codes)

    @property
    def example(self) -> Value:
        """A typical value that is no one's in particular."""
        if self.edges and self.low is not None and self.high is not None:
            median_band = bisect_left(list(accumulate(self.counts)), sum(self.counts) / 2)
            bounds = [self.low, *self.edges, self.high][median_band : median_band + 2]
            middle = min(max(float(f"{sum(bounds) / 2:.3g}"), self.low), self.high)
            return float(round(middle)) if self.low.is_integer() and self.high.is_integer() else middle
        return next(iter(self.categories), self.low)

    def covers(self, value: float) -> bool:
        if self.low is None or self.high is None:
            return value in self.special_codes
        return self.low <= value <= self.high or value in self.special_codes

    def is_far(self, value: float) -> bool:
        """Whether a number is as far from the training range as a wrong unit or a stand-in zero would be."""
        if self.low is None or self.high is None:
            return True
        span = self.high - self.low
        below = min(span, self.low / 2 if self.low >= 0 else max(-self.low, span / 100))
        # A long tail has stretched the range already, so it earns less room beyond its end.
        bulk = self.edges[-1] - self.low if self.edges else span
        above = min(span, max(3 * bulk, span / 2))
        return not self.low - below <= value <= self.high + above

    def forgetting(self, value: Value, low: float | None, high: float | None) -> "Feature":
        """Without a value that only an erased record had. `low` and `high` span the remaining records."""
        if value in self.categories:
            position = self.categories.index(value)
            counts = list(self.counts)
            if position < len(counts) - 1:
                counts[-1] += counts.pop(position)
            return replace(self, counts=counts, categories=[c for c in self.categories if c != value])
        if value != self.low and value != self.high:
            return self
        if low is None or high is None or self.low is None or self.high is None or self.low == self.high:
            return replace(self, low=None, high=None)
        # Later records may lie further out than the erased one did, so the range only ever narrows.
        middle = self.low / 2 + self.high / 2
        if value == self.low:
            return replace(self, low=min(low, self.high) if low > self.low else _nudged(self.low, middle))
        return replace(self, high=max(high, self.low) if high < self.high else _nudged(self.high, middle))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Feature":
        return cls(**{**data, "format": ColumnFormat(**data["format"])})


def describe(
    column: Column, format: ColumnFormat, special_codes: Collection[float], pools_rare: bool
) -> Feature:
    if column.type == "number":
        return _describe_number(column, format, special_codes)
    tally = Counter(column.values)
    blanks = tally.pop(None, 0)
    ranked = sorted(tally.items(), key=lambda item: (-item[1], item[0]))
    smallest = _MIN_BAND_SHARE * len(column.values)
    counts = [count for _, count in ranked[: len(BAND_NAMES) - 1] if count >= smallest]
    return Feature(
        column.name,
        format,
        blanks,
        counts=[*counts, tally.total() - sum(counts)],
        categories=[str(category) for category, _ in ranked],
        takes_new_as_rare=pools_rare and sum(count < RARE_BELOW for count in tally.values()) >= MANY_RARE,
    )


def _describe_number(column: Column, format: ColumnFormat, special_codes: Collection[float]) -> Feature:
    ordered = sorted([value for value in column.values if type(value) is float])
    bands = NumberBands.of(ordered)
    quantities = [value for value in ordered if value not in special_codes] if special_codes else ordered
    low, high = _range_without_outliers(quantities) if quantities else (None, None)
    return Feature(
        column.name,
        format,
        len(column.values) - len(ordered),
        bands.counts,
        bands.edges,
        low,
        high,
        sorted(special_codes),
    )


def _range_without_outliers(ordered: Sequence[float]) -> tuple[float, float]:
    """One mistyped amount in training must not make every such amount look ordinary.

    An outlier lies beyond a gap that is wider than the bulk of the values, or is a stray negative.
    """
    spare = max(len(ordered) // _VALUES_PER_OUTLIER, min(len(ordered) // 50, 3))
    first, last = spare, len(ordered) - 1 - spare

    def is_near(gap: float) -> bool:
        return gap <= ordered[last] - ordered[first] or ordered[first] == ordered[last]

    while last < len(ordered) - 1 and is_near(ordered[last + 1] - ordered[last]):
        last += 1
    while first and is_near(ordered[first] - ordered[first - 1]):
        if ordered[first - 1] < 0 <= ordered[first]:
            break
        first -= 1
    return ordered[first], ordered[last]


def _nudged(end: float, middle: float) -> float:
    """A round number a little inside one end of a range."""
    inside = end + (middle - end) / 10
    rounded = float(f"{inside:.2g}")
    return rounded if min(end, middle) < rounded < max(end, middle) else inside
