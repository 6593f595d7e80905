"""A feature's values as small whole numbers, which is all that the grower looks at."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice
from typing import Any

from app.core.banding import between, quantile_edges
from app.core.learner import MANY_RARE, RARE_BELOW, Sample
from app.core.table import Value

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
    monotone: int = 0

    @property
    def size(self) -> int:
        return self.ordered + len(self.apart)

    def threshold(self, low: int, high: int) -> float:
        """A threshold between two ordered codes, when a node holds none of those in between."""
        if self.numbers:
            return between(self.numbers[low], self.numbers[high])
        return self.edges[(low + high - 1) // 2]


def encode(sample: Sample, feature: int, bands: int | None, pool_rare: bool) -> tuple[Coding, Sequence[int]]:
    """A feature's coding, and the code of each record: as bytes if the codes are few enough."""
    column = sample.features[feature]
    if column.type == "number":
        special = sample.special_codes.get(column.name, ())
        monotone = sample.monotone.get(column.name, 0) if sample.credit else 0
        coding, codes = _numbers(feature, column.values, bands, special, monotone)
    else:
        coding, codes = _categories(feature, column.values, pool_rare)
    return coding, bytes(codes) if coding.size <= MAX_NARROW else codes


def _numbers(
    feature: int, values: Sequence[Any], bands: int | None, special: Collection[float], monotone: int
) -> tuple[Coding, list[int]]:
    apart: list[Value] = [*sorted({float(code) for code in special}), None]
    groups = [[value] for value in apart]
    if bands is None:
        numbers = sorted(set(values).difference(apart))
        code_of = {value: code for code, value in enumerate([*numbers, *apart])}
        coding = Coding(feature, len(numbers), groups, numbers=numbers, monotone=monotone)
        return coding, list(map(code_of.__getitem__, values))
    some = sorted(islice(filterfalse(set(apart).__contains__, values), EDGE_SAMPLE))
    edges = quantile_edges(some, bands)
    code_of = {value: code for code, value in enumerate(apart, len(edges) + 1)}
    if special:
        codes = [code_of[value] if value in code_of else bisect_left(edges, value) for value in values]
    else:
        blank = code_of[None]
        codes = [blank if value is None else bisect_left(edges, value) for value in values]
    return Coding(feature, len(edges) + 1, groups, edges=edges, monotone=monotone), codes


def _categories(feature: int, values: Sequence[Any], pool_rare: bool) -> tuple[Coding, list[int]]:
    counts = Counter(values)
    names = sorted(counts.keys() - {None})
    least = RARE_BELOW if pool_rare else 0
    groups: list[list[Value]] = [[name] for name in names if counts[name] >= least]
    rare = [name for name in names if counts[name] < least]
    unseen = len(groups) if len(rare) >= MANY_RARE else None
    if rare:
        groups.append(rare)
    if None in counts:
        groups.append([None])
    code_of = {value: code for code, group in enumerate(groups) for value in group}
    return Coding(feature, 0, groups, unseen=unseen), list(map(code_of.__getitem__, values))
