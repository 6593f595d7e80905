"""What one column says about the outcome by itself."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice, pairwise
from math import inf, nextafter
from operator import not_

from app.core.banding import quantile_edges
from app.core.entropy import information_gain
from app.core.evaluation import Tally, auc
from app.core.table import Column, Value

_MAX_PER_CLASS = 2500
_MAX_BANDS = 20
_RECORDS_PER_BAND = 20


@dataclass(frozen=True)
class Signal:
    """A column's values among good loans and among bad ones, each in random order."""

    good: Sequence[Value]
    bad: Sequence[Value]
    is_number: bool

    @cached_property
    def tallies(self) -> list[Tally]:
        """Each half of the loans, scored by the bad rates that the column's bands have in the other half.

        A column with many values would look perfect if it were tried on the loans that gave the rates.
        """
        first, second = self._halves
        return self._scored(first, second) + self._scored(second, first)

    @cached_property
    def strength(self) -> float:
        """The column's AUC."""
        return auc(self.tallies) or 0.0

    @property
    def share_from_blanks(self) -> float:
        """How much of the column's information lies in whether it is filled in."""
        good, bad = (first + second for first, second in zip(*self._halves, strict=True))
        whole = information_gain([(good[band], bad[band]) for band in good | bad])
        filled = (good.total() - good[None], bad.total() - bad[None])
        return information_gain([(good[None], bad[None]), filled]) / whole if whole else 0.0

    @cached_property
    def _halves(self) -> list[tuple[Counter[Value], Counter[Value]]]:
        goods, bads = len(self.good) // 2, len(self.bad) // 2
        halves = [(self.good[:goods], self.bad[:bads]), (self.good[goods:], self.bad[bads:])]
        if not self.is_number:
            return [(Counter(good), Counter(bad)) for good, bad in halves]
        bands = min(2 + 2 * (goods + bads) // _RECORDS_PER_BAND, _MAX_BANDS)
        # Each class gives its own edges, or the rarer one could be lost in a single band.
        edges = sorted({edge for side in (self.good, self.bad) for edge in _edges(side, bands // 2)})
        return [(_banded(good, edges), _banded(bad, edges)) for good, bad in halves]

    def _scored(
        self, known: tuple[Counter[Value], Counter[Value]], tried: tuple[Counter[Value], Counter[Value]]
    ) -> list[Tally]:
        usual = len(self.bad) / (len(self.good) + len(self.bad))
        good, bad = known
        return [
            ((bad[band] + usual) / (good[band] + bad[band] + 1), tried[0][band], tried[1][band])
            for band in tried[0] | tried[1]
        ]


def signals(columns: Sequence[Column], labels: Sequence[int]) -> dict[str, Signal]:
    """By column name, for a credit sample's labels."""
    everyone = range(len(labels))
    goods = list(islice(compress(everyone, map(not_, labels)), _MAX_PER_CLASS))
    bads = list(islice(compress(everyone, labels), _MAX_PER_CLASS))
    return {
        column.name: Signal(
            list(map(column.values.__getitem__, goods)),
            list(map(column.values.__getitem__, bads)),
            column.type == "number",
        )
        for column in columns
    }


def numbers_among(values: Sequence[Value]) -> list[float]:
    """Of a number column, ascending."""
    return sorted([value for value in values if value is not None])  # type: ignore[misc]


def _edges(values: Sequence[Value], bands: int) -> list[float]:
    """With one at each end, which parts two classes that do not overlap."""
    numbers = numbers_among(values)
    return [nextafter(numbers[0], -inf), *quantile_edges(numbers, bands), numbers[-1]] if numbers else []


def _banded(values: Sequence[Value], edges: Sequence[float]) -> Counter[Value]:
    numbers = numbers_among(values)
    ends = [0, *(bisect_right(numbers, edge) for edge in edges), len(numbers)]
    counts: Counter[Value] = Counter({band: end - start for band, (start, end) in enumerate(pairwise(ends))})
    counts[None] = len(values) - len(numbers)
    return counts
