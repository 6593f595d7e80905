"""Choosing a feature's bands: many fine ones to fit, and then the few coarse ones that are shown."""

from bisect import bisect_right
from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal
from itertools import pairwise
from typing import NamedTuple

from app.core.banding import quantile_edges
from app.core.coding import MAX_OWN_CODES, Coder, by_value, quantities, special_codes
from app.core.learner import Sample

FINE_BANDS = 48
# Edges are placed by this many records, which are a fair sample of the rest.
MAX_RECORDS_SORTED = 10_000
# To reach a rounder number, an edge may pass this share of the records in the band on either side.
LEEWAY = 1 / 3
# Two bands stay apart if merging them would add more than this to the variance of the records' log-odds.
MERGE_BELOW = 0.0003
# Where a free number's points turn back, the bands on both sides hold at least this share of the records.
MIN_TURN_SHARE = 0.02


class PooledBand(NamedTuple):
    """Fine codes that share a band."""

    codes: list[int]
    records: int
    effect: float


def fine_coder(sample: Sample, position: int, rare_below: int) -> Coder:
    column = sample.features[position]
    if column.type != "number":
        return by_value(column.values, sample.ids, rare_below, MAX_OWN_CODES)
    special = special_codes(sample, column.name)
    ordered = sorted(quantities(column.values[:MAX_RECORDS_SORTED], special))
    if len(ordered) < min(len(column.values), MAX_RECORDS_SORTED) // 10:  # it is seldom filled in
        ordered = sorted(quantities(column.values, special))
    return Coder(sorted(set(special)), round_edges(ordered, FINE_BANDS))


def round_edges(ordered: Sequence[float], bands: int) -> list[float]:
    """Edges that are short to read, for bands of roughly equal size."""
    cuts = [bisect_right(ordered, edge) for edge in quantile_edges(ordered, bands)]
    ends = [0, *cuts, len(ordered)]
    edges = set()
    for before, cut, after in zip(ends, cuts, ends[2:], strict=False):
        low, high = (
            ordered[cut - 1 - int((cut - before) * LEEWAY)],
            ordered[cut + int((after - cut) * LEEWAY)],
        )
        edges.add(roundest(low, high))
    return sorted(edges)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`."""
    if low <= 0 < high:
        return 0.0
    start = Decimal(repr(low))
    largest = Decimal(repr(max(abs(low), abs(high)))).adjusted()
    for exponent in range(largest + 1, largest - 16, -1):
        for step in (Decimal(1).scaleb(exponent), Decimal(5).scaleb(exponent - 1)):
            if low <= (edge := float((start / step).to_integral_value(ROUND_CEILING) * step)) < high:
                return edge
    return low


def merge_alike(groups: Sequence[PooledBand], max_bands: int, records: int) -> list[PooledBand]:
    """Ward's method on neighbours in the list. An average lies between its parts, so a direction is kept."""
    merged = list(groups)
    while len(merged) > 1:
        costs = [_cost(first, second) / records for first, second in pairwise(merged)]
        if min(costs) > MERGE_BELOW and len(merged) <= max_bands:
            break
        at = costs.index(min(costs))
        merged[at : at + 2] = [_joined(*merged[at : at + 2])]
    while (turn := _small_turn(merged, MIN_TURN_SHARE * records)) is not None:
        merged[turn : turn + 2] = [_joined(*merged[turn : turn + 2])]
    return merged


def _small_turn(groups: Sequence[PooledBand], enough: float) -> int | None:
    """Where the smallest band beside a peak or a trough meets it, if that band has too few records."""
    beside = [
        (groups[side].records, min(at, side))
        for at, (before, own, after) in enumerate(zip(groups, groups[1:], groups[2:], strict=False), 1)
        if (own.effect - before.effect) * (after.effect - own.effect) < 0
        for side in (at - 1, at + 1)
    ]
    return min(beside)[1] if beside and min(beside)[0] < enough else None


def _cost(first: PooledBand, second: PooledBand) -> float:
    both = first.records + second.records
    return first.records * second.records / max(both, 1) * (first.effect - second.effect) ** 2


def _joined(first: PooledBand, second: PooledBand) -> PooledBand:
    both = first.records + second.records
    effect = first.effect + (second.effect - first.effect) * second.records / max(both, 1)
    return PooledBand(first.codes + second.codes, both, effect)
