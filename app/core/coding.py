"""Turning a feature's values into small whole numbers, so that a model holds no more than it compares."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from math import isfinite
from typing import Any, NamedTuple

from app.core.banding import quantile_edges
from app.core.learner import MANY_RARE, Sample
from app.core.table import Row, Value
from app.errors import InvalidError

# A number's bands take the first codes. These follow, and then the values that have a code of their own.
BLANK, UNSEEN, RARE, FIRST_VALUE = range(4)
# With at most this many categories or special codes, every code fits in a byte.
MAX_OWN_CODES = 200


@dataclass(frozen=True)
class Coder:
    # Categories, special codes or exact numbers. None stands where one was erased.
    values: Sequence[Value]
    edges: Sequence[float] | None = None
    # With many rare categories, whatever is not in `values` is rare.
    many_rare: bool = False
    # With few, each is listed with the ids that have it, so that erasure can tell when the last has gone.
    few_rare: Sequence[tuple[Value, Sequence[str]]] = ()
    bands: int = field(init=False)
    known: dict[Value, int] = field(init=False)
    otherwise: int = field(init=False)

    def __post_init__(self) -> None:
        bands = 0 if self.edges is None else len(self.edges) + 1
        known = {value: code for code, value in enumerate(self.values, bands + FIRST_VALUE)}
        known.update((value, bands + RARE) for value, _ in self.few_rare)
        known[None] = bands + BLANK
        vars(self).update(bands=bands, known=known, otherwise=bands + (RARE if self.many_rare else UNSEEN))

    @property
    def size(self) -> int:
        return self.bands + FIRST_VALUE + len(self.values)

    @property
    def ordinary_codes(self) -> range:
        """Those of a number's bands, or else of the listed values."""
        return range(self.bands) or range(FIRST_VALUE, self.size)

    def code_all(self, values: Iterable[Any]) -> list[int]:
        known, edges, otherwise = self.known, self.edges, self.otherwise
        if edges is None:
            return [known.get(value, otherwise) for value in values]
        return [known[value] if value in known else bisect_left(edges, value) for value in values]

    def keeping(self, codes: Container[int], erased: Container[str]) -> "Coder":
        """Without the values that only the erased records had. No code changes."""
        if self.edges is not None:
            return self  # Its values are the special codes, which the lender declared.
        values = [value if code in codes else None for code, value in enumerate(self.values, FIRST_VALUE)]
        holders = ((value, [id_ for id_ in ids if id_ not in erased]) for value, ids in self.few_rare)
        return replace(self, values=values, few_rare=[(value, ids) for value, ids in holders if ids])

    def to_data(self) -> dict[str, Any]:
        return {
            "values": list(self.values),
            "edges": self.edges,
            "many_rare": self.many_rare,
            "few_rare": [[value, list(ids)] for value, ids in self.few_rare],
        }


class ValueMap(NamedTuple):
    """What each value of the feature at `position` stands for."""

    position: int
    known: Mapping[Value, int]
    # A number that is not in `known` takes its band's result. A category has no edges, and takes the first.
    edges: Sequence[float] | None
    results: Sequence[int]


def row_mapper(maps: Sequence[ValueMap]) -> Callable[[Row], list[int]]:
    """The function that gives a row's result under each of the maps."""
    plain: list[Any] = [tuple(each) for each in maps]  # which unpack faster than named ones

    def map_row(row: Any) -> list[int]:
        return [
            known[value]
            if (value := row[position]) in known
            else results[bisect_left(edges, value) if edges else 0]
            for position, known, edges, results in plain
        ]

    return map_row


def row_coder(coders: Sequence[Coder]) -> Callable[[Row], list[int]]:
    return row_mapper(
        [
            ValueMap(at, coder.known, coder.edges, range(coder.bands) or [coder.otherwise])
            for at, coder in enumerate(coders)
        ]
    )


def by_value(
    values: Sequence[Any], ids: Sequence[str], rare_below: int, max_values: int | None = None
) -> Coder:
    """A code for each value that is common enough, up to the `max_values` commonest."""
    counts = Counter(values)
    del counts[None]
    common = sorted(value for value, count in counts.items() if count >= rare_below)
    if max_values is not None and len(common) > max_values:
        return Coder(sorted(sorted(common, key=lambda value: -counts[value])[:max_values]), many_rare=True)
    if len(counts) - len(common) >= MANY_RARE:
        return Coder(common, many_rare=True)
    few_rare = [
        (rare, sorted(id_ for id_, value in zip(ids, values, strict=True) if value == rare))
        for rare in sorted(counts.keys() - common)
    ]
    return Coder(common, few_rare=few_rare)


def by_rank(values: Iterable[Value], special: Collection[float], bands: int) -> Coder:
    """Bands that hold about as many records each."""
    ordered = sorted(quantities(values, special))
    # An edge that is somebody's exact number would outlive their erasure.
    edges = sorted(set(quantile_edges(ordered, bands)).difference(ordered))
    return Coder(sorted(set(special)), edges)


def by_range(values: Iterable[Value], special: Collection[float], steps: int) -> Coder:
    """Bands of one width, centred on the points that cut the range into `steps` steps."""
    numbers = quantities(values, special)
    low, high = (Decimal(repr(end(numbers, default=0.0))) for end in (min, max))
    if low == high:
        return Coder(sorted(set(special)), [])
    # Rounded outwards, since the exact ends are two people's numbers.
    grain = Decimal(1).scaleb((high - low).adjusted() - 2)
    low, high = low.quantize(grain, ROUND_FLOOR), high.quantize(grain, ROUND_CEILING)
    edges = (float(low + (high - low) * (2 * step + 1) / (2 * steps)) for step in range(steps))
    return Coder(sorted(set(special)), list(filter(isfinite, edges)))


def special_codes(sample: Sample, name: str) -> Collection[float]:
    codes = sample.special_codes.get(name, ())
    if len(codes) > MAX_OWN_CODES:
        detail = f"This algorithm takes at most {MAX_OWN_CODES} special codes for {name}. Declare fewer."
        raise InvalidError("invalid_params", detail)
    return codes


def quantities(values: Iterable[Any], special: Collection[float]) -> list[float]:
    skipped = {None, *special}
    return [value for value in values if value not in skipped]
