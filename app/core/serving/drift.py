"""Counted predictions against training: what has moved, and whether the model still ranks and predicts."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from typing import Literal

from app.core import evaluation
from app.core.evaluation import CalibrationBand, PsiStatus, share
from app.core.serving import traces
from app.core.serving.counting import Counts
from app.core.serving.features import BAND_NAMES, Feature
from app.core.serving.model import Profile
from app.core.serving.traces import ABOVE, BELOW, MISSING, UNSEEN

Level = Literal["as_expected", "higher", "lower", "too_little_data"]

MIN_PREDICTIONS = 100
MIN_OF_EACH_OUTCOME = 20
# A difference counts once it is past this many standard errors, and large enough to matter.
_ERRORS = 3.0
_RATE_GAP, _AUC_GAP, _BAD_RATE_RATIO = 0.05, 0.03, 0.1


@dataclass(frozen=True)
class Baseline:
    profile: Profile
    # Every `approve_below` that the version has served under, the present one first. Empty for a classifier.
    cutoffs: Sequence[float]
    validation_auc: float | None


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
class Performance:
    """`count` is of loans that ended good or bad."""

    count: int
    bad: int
    pending: int
    auc: float | None
    validation_auc: float | None
    auc_status: Level
    predicted_bad_rate: float | None
    actual_bad_rate: float | None
    bad_rate_status: Level
    bands: list[CalibrationBand]


@dataclass(frozen=True)
class Figures:
    predictions: int
    approval_rate: float | None
    refer_rate: float | None
    decline_rate: float | None
    expected_approval_rate: float | None
    approval_status: Level
    score_psi: float | None
    score_status: PsiStatus
    feature_psi: dict[str, float | None]
    features: list[FeatureDrift]
    outcomes: Performance


def figures(counts: Counts, baseline: Baseline) -> Figures:
    profile, total = baseline.profile, counts.total
    decided = total if baseline.cutoffs else 0
    approval, refer, decline = (share(counts.places[traces.DECISION][initial], decided) for initial in "ard")
    quantiles = profile.score_quantiles
    expected = [bisect_left(quantiles, cutoff) / len(quantiles) for cutoff in baseline.cutoffs]
    # A mix of policies explains any rate between theirs.
    nearest = None if approval is None else min(max(approval, min(expected)), max(expected))
    in_score_bands = _in_bands(counts.places[traces.SCORE_BAND], len(profile.score_bands.counts))
    features = [
        _feature_drift(feature, counts.places[traces.FIRST_FEATURE + at], total)
        for at, feature in enumerate(profile.features)
    ]
    return Figures(
        total,
        approval,
        refer,
        decline,
        next(iter(expected), None),
        _rate_level(approval, nearest, total),
        *_stability(profile.score_bands.counts, in_score_bands),
        {drift.feature: drift.psi for drift in features},
        features,
        _performance(counts, baseline.validation_auc),
    )


def _feature_drift(feature: Feature, seen: Counter[str], total: int) -> FeatureDrift:
    actual, strange = _in_bands(seen, len(feature.counts)), seen[UNSEEN] + seen[BELOW] + seen[ABOVE]
    # Some such values are to be expected, so they join the nearest band and not one that training left empty.
    actual[0] += seen[BELOW]
    actual[-1] += seen[ABOVE] + seen[UNSEEN] * feature.takes_new_as_rare
    unseen = seen[UNSEEN] * (not feature.takes_new_as_rare)
    usually_missing = feature.blanks / (feature.blanks + sum(feature.counts))
    missing_rate, unseen_rate = share(seen[MISSING], total), share(strange, total)
    return FeatureDrift(
        feature.name,
        *_stability([*feature.counts, feature.blanks, 0], [*actual, seen[MISSING], unseen]),
        missing_rate,
        usually_missing,
        _rate_level(missing_rate, usually_missing, total),
        unseen_rate,
        _rate_level(unseen_rate, 0.0, total),
    )


def _in_bands(seen: Counter[str], bands: int) -> list[int]:
    return [seen[name] for name in BAND_NAMES[:bands]]


def _stability(expected: Sequence[int], actual: Sequence[int]) -> tuple[float | None, PsiStatus]:
    index = evaluation.psi(expected, actual)
    if index is None or sum(actual) < MIN_PREDICTIONS:
        return index, "too_little_data"
    # Between two samples of one population, PSI is about chi-squared times (1/n + 1/m).
    freedom = max(sum(map(bool, expected)) - 1, 1)
    by_chance = (freedom + 1.5 * _ERRORS * sqrt(2 * freedom)) * (1 / sum(expected) + 1 / sum(actual))
    status = evaluation.psi_status(index)
    return index, "too_little_data" if status != "stable" and index < by_chance else status


def _rate_level(rate: float | None, expected: float | None, total: int, gap: float = _RATE_GAP) -> Level:
    if rate is None or expected is None or total < MIN_PREDICTIONS:
        return "too_little_data"
    if abs(rate - expected) <= max(gap, _ERRORS * sqrt(expected * (1 - expected) / total)):
        return "as_expected"
    return "higher" if rate > expected else "lower"


def _performance(counts: Counts, validation_auc: float | None) -> Performance:
    tallies = evaluation.merged(counts.tallies())
    good, bad = evaluation.totals(tallies)
    bands = evaluation.calibration(tallies)
    predicted = share(fsum(band.predicted_bad_rate * band.records for band in bands), good + bad)
    actual, auc = share(bad, good + bad), evaluation.auc(tallies)
    auc_status: Level = "too_little_data"
    if auc is not None and validation_auc is not None and min(good, bad) >= MIN_OF_EACH_OUTCOME:
        # The variance of an AUC is at most A(1 - A) over the rarer outcome's count.
        margin = max(_AUC_GAP, 2 * sqrt(validation_auc * (1 - validation_auc) / min(good, bad)))
        moved: Level = "higher" if auc > validation_auc else "lower"
        auc_status = moved if abs(auc - validation_auc) > margin else "as_expected"
    bad_rate_status = _rate_level(actual, predicted, good + bad, _BAD_RATE_RATIO * (predicted or 0))
    return Performance(
        good + bad,
        bad,
        counts.pending(),
        auc,
        validation_auc,
        auc_status,
        predicted,
        actual,
        bad_rate_status,
        bands,
    )
