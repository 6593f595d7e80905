"""Which of the features that raised an applicant's risk are given as reasons."""

from collections.abc import Iterable
from operator import itemgetter

# A feature's position and the rise in the probability of bad, largest first.
Impacts = tuple[tuple[int, float], ...]

MAX_REASONS = 4
# A smaller rise is rounding.
NEGLIGIBLE = 1e-9


def ranked(impacts: Iterable[tuple[int, float]]) -> Impacts:
    """The largest rises; between equal ones, the one that comes first."""
    raised = [pair for pair in impacts if pair[1] > NEGLIGIBLE]
    return tuple(sorted(raised, key=itemgetter(1), reverse=True)[:MAX_REASONS])
