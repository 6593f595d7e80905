"""Which way each number moves the risk, found from the bad rates of its bands.

Four shapes are fitted to the rates: flat, rising, falling and free. They are compared by deviance, which is
twice the log-likelihood that a shape loses against the free one.
"""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import compress, count, islice, pairwise
from math import log, sqrt
from typing import Any

from app.core.banding import quantile_edges
from app.core.bits import picked
from app.core.learner import BAD, GOOD, Sample

# The values of `Sample.monotone`. A number that is not listed there is free.
RISING, FALLING, NO_EFFECT = 1, -1, 0

BANDS = 24
# Comparing bands needs no more of a class than this, whatever its share of the sample.
MAX_RECORDS_PER_CLASS = 20_000
# A band joins its neighbour unless it holds this many of each class, or would at the overall bad rate.
MIN_PER_CLASS = 5
# By how many standard deviations a shape must beat what noise would give it.
CLEAR_TREND, CLEAR_TURN = 2.5, 4.0
# The deviance of a few bands has a long tail, so their spread is taken to be that of this many.
MIN_DEGREES_OF_FREEDOM = 6

# How many good and how many bad records a band holds.
Band = tuple[int, int]


def find_directions(sample: Sample, names: Collection[str]) -> dict[str, int]:
    """The direction of each named number in a credit sample. One whose risk turns is left out, as free."""
    by_class = [
        list(islice(compress(count(), map(label.__eq__, sample.labels)), MAX_RECORDS_PER_CLASS))
        for label in (GOOD, BAD)
    ]
    directions = {}
    for column in sample.features:
        if column.type == "number" and column.name in names:
            aside = {None, *sample.special_codes.get(column.name, ())}
            good, bad = (_quantities(picked(column.values, positions), aside) for positions in by_class)
            if (direction := _direction(_bands(good, bad))) is not None:
                directions[column.name] = direction
    return directions


def _quantities(values: Sequence[Any], aside: Collection[float | None]) -> list[float]:
    return sorted([value for value in values if value not in aside])


def _bands(good: list[float], bad: list[float]) -> list[Band]:
    edges = quantile_edges(sorted(good + bad), BANDS)
    whole = (len(good), len(bad))

    def is_enough(low: Band, high: Band) -> bool:
        share = (sum(high) - sum(low)) / sum(whole)
        return all(
            max(high[label] - low[label], share * whole[label]) >= MIN_PER_CLASS for label in (GOOD, BAD)
        )

    totals = [(0, 0)]
    for edge in edges:
        up_to = (bisect_right(good, edge), bisect_right(bad, edge))
        if is_enough(totals[-1], up_to) and is_enough(up_to, whole):
            totals.append(up_to)
    return [(high[GOOD] - low[GOOD], high[BAD] - low[BAD]) for low, high in pairwise([*totals, whole])]


def _direction(bands: list[Band]) -> int | None:
    if len(bands) < 2:
        return NO_EFFECT
    fits = {RISING: _rising_fit(bands), FALLING: _rising_fit(bands[::-1])}
    direction = max(fits, key=lambda way: _fit_quality(fits[way]))
    quality = _fit_quality(fits[direction])

    # On a true trend, the deviance is about chi-squared, with a degree of freedom for each band pooled.
    pooled = len(bands) - len(fits[direction])
    if _fit_quality(bands) - quality > pooled + CLEAR_TURN * sqrt(2 * max(pooled, MIN_DEGREES_OF_FREEDOM)):
        return None

    # On pure noise, a one-way fit has this many steps on average, and each lowers the deviance by about 1.
    steps = sum(1 / band for band in range(2, len(bands) + 1))
    flat = (sum(good for good, _ in bands), sum(bad for _, bad in bands))
    return direction if quality - _fit_quality([flat]) > steps + CLEAR_TREND * sqrt(3 * steps) else NO_EFFECT


def _rising_fit(bands: Sequence[Band]) -> list[Band]:
    """Isotonic regression: neighbours are pooled until the bad rate only rises."""
    pools: list[Band] = []
    for good, bad in bands:
        while pools and pools[-1][BAD] * good >= bad * pools[-1][GOOD]:
            earlier = pools.pop()
            good, bad = good + earlier[GOOD], bad + earlier[BAD]
        pools.append((good, bad))
    return pools


def _fit_quality(bands: Sequence[Band]) -> float:
    """Twice the log-likelihood of giving each band its own bad rate."""
    return 2 * sum(records * log(records / sum(band)) for band in bands for records in band if records)
