"""Which features raised an applicant's risk above the average approved applicant's."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from math import fsum, log
from operator import getitem, sub

from app.core.coding import Coder
from app.core.impacts import MAX_REASONS, NEGLIGIBLE, Impacts, ranked
from app.core.knn.planes import smallest
from app.core.knn.search import CACHED_CODES, Index
from app.core.learner import BAD
from app.core.logistic import logistic
from app.core.risk_score import RiskScore

# A feature's typical codes among the approved, each with the share of them that it stands for.
Typical = Sequence[tuple[int, float]]

TYPICAL_CODES = 3
# Under overlap and gower, how many of the likeliest reasons are put to the test.
SUSPECTS = 6


def mean_effects(score: RiskScore, approved: Sequence[Sequence[int]]) -> list[float]:
    return [
        fsum(map(effects.__getitem__, codes)) / len(codes)
        for effects, codes in zip(score.effects, approved, strict=True)
    ]


def by_score(score: RiskScore, means: Sequence[float], codes: Sequence[int], probability: float) -> Impacts:
    """How far the probability falls if a feature's effect on the log-odds is its mean among the approved."""
    excess = list(map(sub, map(getitem, score.effects, codes), means))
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
        _, near = smallest(block.ready[self._position][code], block.size // 20 + 1, block.everyone)
        rate = (near & block.by_class[BAD]).bit_count() / max(near.bit_count(), 1)
        if len(self) < CACHED_CODES:
            self[code] = rate
        return rate


def by_trial(
    rates: Sequence[BadRates],
    typical: Sequence[Typical],
    codes: Sequence[int],
    fall: Callable[[int, int], float],
) -> Impacts:
    """`fall(position, code)` is how far the probability falls when the applicant is given that code."""
    excess = [
        sum(share * (rate[code] - rate[other]) for other, share in others)
        for rate, others, code in zip(rates, typical, codes, strict=True)
    ]
    suspects = sorted(range(len(excess)), key=excess.__getitem__, reverse=True)[:SUSPECTS]
    tried = (
        (at, sum(share * fall(at, other) for other, share in typical[at] if other != codes[at]))
        for at in suspects
    )
    # Where no single change moves the vote, the features' own bad rates still show what counts against.
    return ranked(tried) or ranked(enumerate(excess))
