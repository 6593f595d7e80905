"""Which features raised an applicant's risk above the average approved applicant's."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from math import fsum, log
from operator import getitem, sub
from typing import Any

from app.core.coding import FIRST_VALUE, Coder
from app.core.impacts import MAX_REASONS, NEGLIGIBLE, Impacts, ranked
from app.core.knn.planes import smallest
from app.core.knn.search import MAX_CACHED_CODES, Index
from app.core.learner import BAD
from app.core.logistic import logistic
from app.core.risk_score import RiskScore

# A feature's typical codes among the approved, each with the share of them that it stands for.
Typical = Sequence[tuple[int, float]]

TYPICAL_CODES = 3
# Under overlap and gower, how many of the likeliest reasons are put to the test.
MAX_FEATURES_TRIED = 6


def mean_effect(coder: Coder, effects: Sequence[float], approved: Sequence[int]) -> float:
    """Among approved applicants with an ordinary value.

    Blanks and special codes may be safer than any number, and would then make the best number a reason.
    """
    ordinary = [effects[code] for code in approved if code in coder.ordinary_codes]
    return fsum(ordinary) / len(ordinary) if ordinary else best_effect(coder, effects)


def best_effect(coder: Coder, effects: Sequence[float]) -> float:
    return min((effects[code] for code in coder.ordinary_codes), default=0.0)


def by_score(
    score: RiskScore, baseline: Sequence[float], codes: Sequence[int], probability: float
) -> Impacts:
    """How far the probability falls if a feature's effect on the log-odds is that in `baseline`."""
    excess = list(map(sub, map(getitem, score.effects, codes), baseline))
    if not 1e-6 <= probability <= 0.999:  # an unsmoothed vote can be unanimous
        probability = min(max(probability, 1e-6), 0.999)
    log_odds = log(probability / (1 - probability))
    impacts = []
    for largest in sorted(excess)[: -MAX_REASONS - 1 : -1]:
        if largest > NEGLIGIBLE:
            at = excess.index(largest)
            excess[at] = 0  # so that an equal excess finds the next feature
            impacts.append((at, probability - logistic(log_odds - largest)))
    return tuple(impacts)


def typical_codes(coder: Coder, codes: Sequence[int]) -> Typical:
    """The commonest codes, after each third of the banded numbers is moved to its median."""
    counts: dict[int, float] = dict(Counter(code for code in codes if code >= coder.bands))
    banded = sorted(code for code in codes if code < coder.bands)
    if banded:
        for middle in range(1, 2 * TYPICAL_CODES, 2):
            median = banded[len(banded) * middle // (2 * TYPICAL_CODES)]
            counts[median] = counts.get(median, 0) + len(banded) / TYPICAL_CODES
    return _as_shares(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:TYPICAL_CODES])


def is_backwards(coder: Coder, direction: int | None, value: Any, code: int, typical: Typical) -> bool:
    """Whether a number lies on the safe side of all the typical approved ones, and so cannot be a reason."""
    if direction is None or value is None or code >= coder.bands > 0:
        return False
    others = [other for other, _ in typical if other in coder.ordinary_codes]
    if coder.bands:
        return all((code - other) * direction <= 0 for other in others)
    return all((value - coder.values[other - FIRST_VALUE]) * direction <= 0 for other in others)


def still_held(typical: Typical, held: Container[int]) -> Typical:
    return _as_shares([(code, share) for code, share in typical if code in held])


def _as_shares(counts: Typical) -> Typical:
    total = fsum(count for _, count in counts)
    return [(code, count / total) for code, count in counts]


class BadRates(dict[int, float]):
    """By code, the share of bad loans among the twentieth of the records nearest on one feature alone."""

    def __init__(self, index: Index, position: int) -> None:
        # The records are shuffled, so one block is a fair sample.
        self._block = max(index.blocks, key=lambda block: block.size)
        self._position = position

    def __missing__(self, code: int) -> float:
        block = self._block
        _, near = smallest(block.caches[self._position][code], block.size // 20 + 1, block.everyone)
        rate = (near & block.by_class[BAD]).bit_count() / max(near.bit_count(), 1)
        if len(self) < MAX_CACHED_CODES:
            self[code] = rate
        return rate


def by_trial(
    rates: Sequence[BadRates],
    typical: Sequence[Typical],
    codes: Sequence[int],
    candidates: Sequence[int],
    fall: Callable[[int, int], float],
) -> Impacts:
    """`fall(position, code)` is how far the probability falls when the applicant is given that code."""
    excess = [
        sum(share * (rate[code] - rate[other]) for other, share in others)
        for rate, others, code in zip(rates, typical, codes, strict=True)
    ]
    likeliest = sorted(candidates, key=excess.__getitem__, reverse=True)[:MAX_FEATURES_TRIED]
    tried = (
        (at, sum(share * fall(at, other) for other, share in typical[at] if other != codes[at]))
        for at in likeliest
    )
    # Where no single change moves the vote, the features' own bad rates still show what counts against.
    return ranked(tried) or ranked((at, excess[at]) for at in candidates)
