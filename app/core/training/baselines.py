"""What new applicants are compared with: the scores to expect, and those who would be approved."""

from collections.abc import Sequence
from itertools import compress, islice

from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.decision.policy import Policy
from app.core.learner import BAD, Learner, Sample
from app.core.training.validation import HeldOut

_MAX_SCORES = 5000
_MAX_APPROVED = 2000


def own_scores(learner: Learner, sample: Sample) -> list[float]:
    """The learner's scores for the first records of the sample that it was fitted on."""
    estimates = learner.estimate_all(islice(sample.rows(), _MAX_SCORES))
    return [_score(estimate.probabilities, sample.credit) for estimate in estimates]


def expected_scores(
    algorithm: Algorithm, own: Sequence[float], held_out: HeldOut | None, credit: bool
) -> list[float]:
    """The scores that new applicants like the old ones will get, ascending.

    A tree gives only its own leaves' values, and strangers reach its leaves about as often as its records
    do. Some models remember their records and score them more surely than any stranger.
    """
    if not ALGORITHMS[algorithm].remembers_records or held_out is None:
        return sorted(own)
    ordered = sorted(_score(probabilities, credit) for probabilities in held_out.probabilities)
    count = min(len(ordered), _MAX_SCORES)
    return [ordered[rank * len(ordered) // count] for rank in range(count)]


def set_reference(learner: Learner, sample: Sample, own: Sequence[float], policy: Policy) -> None:
    """Reasons are measured against the approved, or against the safest tenth if nobody is."""
    approved = [policy.decide(score) == "approve" for score in own]
    if not any(approved):
        safest = sorted(own)[len(own) // 10]
        approved = [score <= safest for score in own]
    positions = list(compress(range(len(own)), approved))[:_MAX_APPROVED]
    learner.set_reference([[column.values[position] for position in positions] for column in sample.features])


def _score(probabilities: Sequence[float], credit: bool) -> float:
    return probabilities[BAD] if credit else max(probabilities)
