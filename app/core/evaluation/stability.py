"""The population stability index: how far applicants have moved from those of training."""

from collections.abc import Sequence
from math import fsum, log
from typing import Literal

PsiStatus = Literal["stable", "moderate_shift", "major_shift", "too_little_data"]

# An empty band counts as this share, which keeps the logarithm finite.
_SMALLEST_SHARE = 0.0001


def psi(expected_counts: Sequence[float], actual_counts: Sequence[float]) -> float | None:
    """Both give the counts in the same bands."""
    if not (any(expected_counts) and any(actual_counts)):
        return None
    pairs = zip(_shares(expected_counts), _shares(actual_counts), strict=True)
    return fsum((actual - expected) * log(actual / expected) for expected, actual in pairs)


def psi_status(index: float | None) -> PsiStatus:
    if index is None:
        return "too_little_data"
    if index < 0.10:
        return "stable"
    return "moderate_shift" if index < 0.25 else "major_shift"


def _shares(counts: Sequence[float]) -> list[float]:
    total = sum(counts)
    return [max(count / total, _SMALLEST_SHARE) for count in counts]
