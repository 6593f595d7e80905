"""Recognising numbers that are codes and not quantities, such as -9 or 999 for "no record"."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from heapq import nlargest, nsmallest
from itertools import pairwise

from app.core.table import Column
from app.core.training.columns.terms import Terms, plain

# The digits of the usual codes: 99, 998, 9997, 999.99, 888, 7777.
_CODE_DIGITS = re.compile(r"9+[0-9]|9{3,}[0-9]{2}|8{3,}|7{3,}")
_NEGATIVE_DIGITS = re.compile(r"[1-9]|9+[0-9]|9{3,}[0-9]{2}|([1-8])\1+")
_SCORES = Terms("score, fico, scoring, puntaje, pontuação, punteggio, балл, skor, 评分, スコア")
_MAX_CODES = 9
# Only the two ends of a column matter: the codes, and the quantities next to them.
_VALUES_PER_END = 30
# Fewer records than this with a value may be a slip of the keyboard.
_MIN_RECORDS = 3
# With fewer different values than this, a gap between them shows nothing.
_MIN_QUANTITIES = 4


def find_special_codes(column: Column) -> tuple[float, ...]:
    """A code is repeated, is written like one, and lies apart from the quantities, at one end of them."""
    counts: Counter[float] = Counter(column.values)  # type: ignore[arg-type]
    counts.pop(None, None)  # type: ignore[call-overload]
    values = sorted({*nsmallest(_VALUES_PER_END, counts), *nlargest(_VALUES_PER_END, counts)})
    low = _negative_codes(values, counts)
    high = _high_codes(values[len(low) :], counts)
    quantities = values[len(low) : len(values) - len(high)]
    if len(quantities) < _MIN_QUANTITIES:
        return ()
    # Nobody scores 0 on a scale from 300 to 850.
    if quantities[0] == 0 and quantities[1] > quantities[-1] / 5 and _SCORES.found_in(plain(column.name)):
        low += [0.0] if len(quantities) > 20 else []
    return (*low, *high)


def _negative_codes(values: Sequence[float], counts: Mapping[float, int]) -> list[float]:
    negatives = [value for value in values[: _MAX_CODES + 1] if value < 0]
    if not negatives or len(values) <= len(negatives) + 1:
        return []
    if len(negatives) > _MAX_CODES or not all(_is_written(value, _NEGATIVE_DIGITS) for value in negatives):
        # Negatives are natural here, so a code must stand out as a high one does.
        mirrored = {-value: counts[value] for value in reversed(values)}
        return [-value for value in reversed(_high_codes(list(mirrored), mirrored))]
    if sum(counts[value] for value in negatives) < _MIN_RECORDS:
        return []
    first, second = values[len(negatives) : len(negatives) + 2]
    run = next(size for size in range(_MAX_CODES + 1) if -size - 1 not in negatives)
    if run and first == 0:
        # -1, -2... may be the lower end of a scale, or of a tail that thins out through zero.
        is_scale = values[-1] < (4 if run == 1 else 10 * run)
        is_tail = second == 1 and counts[-1] <= counts[0] < counts[1]
        if is_scale or is_tail:
            return negatives[:-run]
    return negatives


def _high_codes(values: Sequence[float], counts: Mapping[float, int]) -> list[float]:
    """`values` are ascending."""
    for size in range(min(_MAX_CODES, len(values) - _MIN_QUANTITIES), 0, -1):
        codes, below = values[-size:], values[-size - 10 : -size]
        records, gap = sum(counts[code] for code in codes), codes[0] - below[-1]
        if records < _MIN_RECORDS or codes[0] <= 0:
            continue
        # Prices end in nines too.
        is_price_list = sum(value % 100 == 99 for value in below) > len(below) / 3
        if all(_is_written(code, _CODE_DIGITS) for code in codes) and not is_price_list:
            widest_step = max(higher - lower for lower, higher in pairwise(below))
            is_spike = records >= 5 * max(counts[value] for value in below[-3:])
            if gap > (1 if is_spike else 3) * widest_step and gap > codes[0] / 10:
                return list(codes)
        # Any number is a code if many records share it, far beyond a spread of others.
        if size == 1 and len(values) > 20 and records >= 10 and gap > 10 * (below[-1] - values[0]):
            return list(codes)
    return []


def _is_written(value: float, digits: re.Pattern[str]) -> bool:
    """A fraction is only ever a code if it is all nines, as 99.9 is."""
    text = f"{abs(value):.15g}"
    return bool(digits.fullmatch(text) or re.fullmatch(r"9{2,}\.9+", text))
