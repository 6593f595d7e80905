"""Cutting a number column into bands. Band i holds the values in (edges[i-1], edges[i]]."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise


def between(low: float, high: float) -> float:
    """A threshold near the midpoint that is short to read, with low <= threshold < high."""
    middle = low / 2 + high / 2
    for digits in range(1, 17):
        short = float(f"{middle:.{digits}g}")
        if low < short < high and abs(short - middle) <= high / 20 - low / 20:
            return short
    return low


def quantile_edges(ordered: Sequence[float], bands: int) -> list[float]:
    """Edges for at most `bands` bands of about equal size; a band for each value if there are few."""
    distinct = set(ordered)
    if len(distinct) <= bands:
        return [between(low, high) for low, high in pairwise(sorted(distinct))]
    edges: list[float] = []
    start = 0
    for left in range(bands, 1, -1):
        # What a heavily repeated value leaves over is shared among the remaining bands.
        start = bisect_right(ordered, ordered[start + (len(ordered) - start - 1) // left])
        if start == len(ordered):
            break
        edges.append(between(ordered[start - 1], ordered[start]))
    return edges
