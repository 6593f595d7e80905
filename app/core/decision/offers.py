"""The values that a counter-offer may propose."""

from math import floor, log10

from app.core.serving.features import Feature

# Round values lie at most this share of their size apart.
_MAX_GAP = 0.02
# For a field of which training saw nothing.
_UNSEEN_REACH, _MIN_UNSEEN_HIGH = 10, 1000


def round_values(own: float, seen: Feature | None) -> list[float]:
    """Round numbers within the training range, nearest to the applicant's own first."""
    if seen and seen.low is not None and seen.high is not None:
        low, high = seen.low, seen.high
        if len(seen.counts) == 2:  # such as a term of 36 or 60 months, with nothing between
            return sorted({low, high}, key=lambda value: abs(value - own))
        is_whole = low.is_integer() and high.is_integer() and high - low > 1
    else:
        high = max(_UNSEEN_REACH * abs(own), _MIN_UNSEEN_HIGH)
        low, is_whole = min(abs(own) / _UNSEEN_REACH**3, own), own.is_integer()
    # Far below the applicant's own figure, the steps get no finer.
    smallest = abs(min(max(own, low), high)) / 10 or (high - low) / 1000 or 1.0
    sizes, size = [], 0.0
    while size <= max(abs(low), abs(high)):
        sizes.append(size)
        step = max(_round_step(max(size, smallest) * _MAX_GAP), is_whole)
        size = float(f"{(floor(size / step + 1e-6) + 1) * step:.6g}")
    codes = seen.special_codes if seen else ()
    values = {
        value for size in sizes for value in (size, -size) if low <= value <= high and value not in codes
    }
    return sorted(values, key=lambda value: (abs(value - own), value))


def _round_step(limit: float) -> float:
    """The largest of 1, 5, 10, 50 and so on, or of their tenths, that is within the limit."""
    power = 10.0 ** floor(log10(limit))
    return 5 * power if 5 * power <= limit else power
