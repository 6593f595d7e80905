"""A feature's values as small whole numbers, which is all that the grower looks at."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, islice
from operator import itemgetter
from typing import Any

from app.core.banding import between, quantile_edges
from app.core.directions import NO_EFFECT
from app.core.learner import MANY_RARE, RARE_BELOW, Sample
from app.core.table import Value
from app.errors import InvalidError

# Band edges are quantiles of this many values; any slice of a sample is a fair one.
EDGE_SAMPLE = 4096
# With more codes than fit a byte, a bit vector for each costs more than counting a node's records.
MAX_NARROW = 256


@dataclass(frozen=True)
class Coding:
    """Codes below `ordered` are ranges of numbers, lowest first. The others stand for the `apart` values."""

    feature: int
    ordered: int
    apart: Sequence[Sequence[Value]]
    # Either every distinct number has a code, or the bands between these edges have.
    numbers: Sequence[float] = ()
    edges: Sequence[float] = ()
    # The code that a category unknown to training shares, if any.
    unseen: int | None = None
    # As in `Sample.monotone`; None is free.
    direction: int | None = None
    # False for a number without effect that is never blank or a special code, and so can split nothing.
    matters: bool = True

    @cached_property
    def size(self) -> int:
        return self.ordered + len(self.apart)

    @cached_property
    def codes(self) -> range:
        return range(self.size)

    def threshold(self, low: int, high: int) -> float:
        """A threshold between two ordered codes, when a node holds none of those in between."""
        if self.numbers:
            return between(self.numbers[low], self.numbers[high])
        return self.edges[(low + high - 1) // 2]


def encode(
    sample: Sample, feature: int, bands: int | None, pool_rare: bool, narrow: bool = False
) -> tuple[Coding, Sequence[int]]:
    """A feature's coding, and the code of each record. Under `narrow` every code fits a byte."""
    column = sample.features[feature]
    if column.type != "number":
        return _categories(feature, column.values, pool_rare, narrow)
    special = sample.special_codes.get(column.name, ())
    apart: list[Value] = [*sorted({float(code) for code in special}), None]
    direction = sample.monotone.get(column.name) if sample.credit else None
    if direction == NO_EFFECT:
        bands = 1
    if narrow and (bands := min(bands or MAX_NARROW, MAX_NARROW - len(apart))) < 1:
        raise InvalidError("invalid_params", f"{column.name} has too many special codes. Declare fewer.")
    coding, codes = (
        _banded(feature, column.values, apart, bands) if bands else _exact(feature, column.values, apart)
    )
    matters = direction != NO_EFFECT or any(codes)
    return replace(coding, direction=direction, matters=matters), codes


def _exact(feature: int, values: Sequence[Any], apart: list[Value]) -> tuple[Coding, Sequence[int]]:
    numbers = sorted(set(values).difference(apart))
    code_of = {value: code for code, value in enumerate([*numbers, *apart])}
    coding = Coding(feature, len(numbers), [[value] for value in apart], numbers=numbers)
    return coding, _looked_up(code_of, values, coding.size)


def _banded(
    feature: int, values: Sequence[Any], apart: list[Value], bands: int
) -> tuple[Coding, Sequence[int]]:
    some = sorted(islice(filterfalse(set(apart).__contains__, values), EDGE_SAMPLE))
    edges = quantile_edges(some, bands)
    coding = Coding(feature, len(edges) + 1, [[value] for value in apart], edges=edges)
    code_of = _Bands({value: code for code, value in enumerate(apart, coding.ordered)})
    code_of.edges = edges
    if len(apart) > 1 or len(set(some)) < len(some) / 2:
        return coding, _looked_up(code_of, values, coding.size)
    blank = code_of[None]
    return coding, bytearray([blank if one is None else bisect_left(edges, one) for one in values])


class _Bands(dict[Value, int]):
    """Remembers each number's band, which is quicker than a search where numbers repeat."""

    edges: Sequence[float]

    def __missing__(self, number: float) -> int:
        band = self[number] = bisect_left(self.edges, number)
        return band


def _categories(
    feature: int, values: Sequence[Any], pool_rare: bool, narrow: bool
) -> tuple[Coding, Sequence[int]]:
    distinct = set(values)
    names = sorted(distinct - {None})
    # Most categories show themselves to be common early on, and then nothing more needs counting.
    counts = Counter(values[:EDGE_SAMPLE])
    least = RARE_BELOW if pool_rare else 0
    room = MAX_NARROW - 2 if narrow else len(names)  # the rare categories and the blank need a code each
    if len(names) > room or any(counts[name] < least for name in names):
        counts = Counter(values)
    if len(names) > room:
        least = max(least, sorted(map(counts.__getitem__, names))[-room - 1] + 1)
    groups: list[list[Value]] = [[name] for name in names if counts[name] >= least]
    rare = [name for name in names if counts[name] < least]
    unseen = len(groups) if len(rare) >= MANY_RARE else None
    if rare:
        groups.append(rare)
    if None in distinct:
        groups.append([None])
    code_of = {value: code for code, group in enumerate(groups) for value in group}
    return Coding(feature, 0, groups, unseen=unseen), _looked_up(code_of, values, len(groups))


def _looked_up(code_of: Mapping[Value, int], values: Sequence[Value], size: int) -> Sequence[int]:
    codes = itemgetter(*values)(code_of) if len(values) > 1 else [code_of[value] for value in values]
    return bytearray(codes) if size <= MAX_NARROW else codes
