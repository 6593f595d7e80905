"""Counted predictions against the baseline: what has moved."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from app.core import evaluation
from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.evaluation import PsiStatus, Tally, share
from app.core.monitoring.counting import Counts
from app.core.monitoring.performance import Performance, performance
from app.core.monitoring.population import FeatureCounts, Population
from app.core.monitoring.significance import (
    ERRORS,
    ERRORS_FOR_A_FEATURE,
    MIN_PREDICTIONS,
    Level,
    share_level,
    standard_errors_apart,
)
from app.core.serving.features import Feature
from app.core.serving.model import Profile

# Half the PSI at which a shift is moderate, as bands hide some of it.
_MIN_JOINT_SHIFT = 0.05


@dataclass(frozen=True)
class Baseline:
    """What a version's predictions are compared with."""

    algorithm: Algorithm
    profile: Profile
    applicants: Population
    # The validation loans, by score.
    held_out: Sequence[Tally]
    validation_auc: float | None

    def judge_outcomes(self, counts: Counts) -> Performance:
        return performance(counts, self.held_out, self.profile.score_bands.edges, self.validation_auc)


@dataclass(frozen=True)
class FeatureDrift:
    """`unseen_rate` is of new categories, or of numbers outside the training range."""

    feature: str
    psi: float | None
    psi_status: PsiStatus
    missing_rate: float | None
    training_missing_rate: float
    missing_status: Level
    unseen_rate: float | None
    unseen_status: Level


@dataclass(frozen=True)
class Figures:
    """`expected_approval_rate` is under the cut-off that decided each prediction, less what rules stopped."""

    predictions: int
    approval_rate: float | None
    refer_rate: float | None
    decline_rate: float | None
    stopped_by_rules_rate: float | None
    expected_approval_rate: float | None
    approval_status: Level
    score_psi: float | None
    score_status: PsiStatus
    feature_psi: dict[str, float | None]
    features: list[FeatureDrift]
    outcomes: Performance


def figures(counts: Counts, baseline: Baseline) -> Figures:
    profile, usual, decided = baseline.profile, baseline.applicants, counts.cutoffs.total()
    logged = Population.in_log(profile, counts)
    features = list(map(_feature_drift, profile.features, usual.features, logged.features))
    expected_approval_rate, approval_status = _approvals(counts, usual)
    score_psi, score_status = _stability(usual.score_bands, logged.score_bands)
    if ALGORITHMS[baseline.algorithm].remembers_records:
        # Its baseline scores come from the models that validation fitted, which differ from it. Scores move
        # no further than the features together do, so a move that these cannot explain shows only that.
        moved = _joint_shift(profile, usual, logged)
        if score_status != "stable" and moved < _MIN_JOINT_SHIFT:
            score_status = "too_little_data"
        if approval_status != "as_expected" and not moved:
            approval_status = "too_little_data"
    return Figures(
        counts.total,
        share(counts.decided("approve"), decided),
        share(counts.decided("refer"), decided),
        share(counts.decided("decline"), decided),
        share(counts.stopped_by_rules, decided),
        expected_approval_rate,
        approval_status,
        score_psi,
        score_status,
        {drift.feature: drift.psi for drift in features},
        features,
        baseline.judge_outcomes(counts),
    )


def _approvals(counts: Counts, usual: Population) -> tuple[float | None, Level]:
    """The approval rate to expect, and its status. It is the score's approvals that are judged."""
    if not (decided := counts.cutoffs.total()):
        return None, "too_little_data"
    quantiles, approved = usual.score_quantiles, counts.decided("approve")
    below = sum(count * bisect_left(quantiles, cutoff) for (cutoff, _), count in counts.cutoffs.items())
    expected, by_score = below / len(quantiles) / decided, approved + counts.stopped_by_rules
    status = share_level(by_score, decided, expected, sum(usual.score_bands), ERRORS)
    return expected * (approved / by_score if by_score else 1), status


def _joint_shift(profile: Profile, usual: Population, logged: Population) -> float:
    """The sum of the PSIs of the features that have moved by more than chance, however little."""
    pairs = [
        (_compared(feature, before), _compared(feature, after))
        for feature, before, after in zip(profile.features, usual.features, logged.features, strict=True)
    ]
    return sum(evaluation.psi(*pair) or 0 for pair in pairs if standard_errors_apart(*pair) > ERRORS)


def _compared(feature: Feature, counts: FeatureCounts) -> list[int]:
    """A feature that a caller need not send is compared only where it was sent."""
    return [*counts.bands, counts.blanks * feature.required]


def _feature_drift(feature: Feature, usual: FeatureCounts, logged: FeatureCounts) -> FeatureDrift:
    def level(count: int, usual_count: int) -> Level:
        return share_level(count, logged.total, usual_count / usual.total, usual.total, ERRORS_FOR_A_FEATURE)

    missing_status, unseen_status = level(logged.blanks, usual.blanks), level(logged.unseen, usual.unseen)
    if not feature.required and missing_status != "too_little_data":
        missing_status = "as_expected"
    return FeatureDrift(
        feature.name,
        *_stability(_compared(feature, usual), _compared(feature, logged)),
        share(logged.blanks, logged.total),
        feature.blanks / (feature.blanks + sum(feature.counts)),
        missing_status,
        share(logged.unseen, logged.total),
        "as_expected" if unseen_status == "lower" else unseen_status,
    )


def _stability(expected: Sequence[int], actual: Sequence[int]) -> tuple[float | None, PsiStatus]:
    index = evaluation.psi(expected, actual)
    if index is None or sum(actual) < MIN_PREDICTIONS:
        return index, "too_little_data"
    status = evaluation.psi_status(index)
    by_chance = status != "stable" and standard_errors_apart(expected, actual) <= ERRORS_FOR_A_FEATURE
    return index, "too_little_data" if by_chance else status
