"""Telling a real difference from chance. Both the log and the baseline are samples, so both count."""

from collections.abc import Sequence
from math import fsum, log, sqrt
from typing import Literal

Level = Literal["as_expected", "higher", "lower", "too_little_data"]

MIN_PREDICTIONS = 100
# In standard errors. A model has dozens of features to test each month, so each must clear a higher bar.
ERRORS, ERRORS_FOR_A_FEATURE = 3.0, 3.7
# A smaller difference between two shares is of no concern, however sure it is.
_MIN_SHARE_GAP = 0.05


def standard_errors_apart(first: Sequence[float], second: Sequence[float]) -> float:
    """How unlike two samples are, from their counts in the same bands.

    It is the G-test, which bears nearly empty bands, put on the normal scale as Wilson and Hilferty did.

    >>> [standard_errors_apart([500, 500], other) > ERRORS for other in ([55, 45], [80, 20])]
    [False, True]
    """
    bands = [pair for pair in zip(first, second, strict=True) if any(pair)]
    sizes = sum(first), sum(second)
    statistic = 2 * fsum(
        count * log(count * sum(sizes) / (size * sum(pair)))
        for pair in bands
        for count, size in zip(pair, sizes, strict=True)
        if count > 0
    )
    freedom = max(len(bands) - 1, 1)
    variance = 2 / (9 * freedom)
    return float((max(statistic, 0) / freedom) ** (1 / 3) - 1 + variance) / sqrt(variance)


def share_level(count: float, total: int, usual: float, usual_total: int, errors: float) -> Level:
    """`count` of `total` predictions against the share `usual`, which was seen among `usual_total`."""
    if total < MIN_PREDICTIONS:
        return "too_little_data"
    baseline = [usual * usual_total, (1 - usual) * usual_total]
    gap = count / total - usual
    if abs(gap) <= _MIN_SHARE_GAP or standard_errors_apart(baseline, [count, total - count]) <= errors:
        return "as_expected"
    return "higher" if gap > 0 else "lower"
