"""Assembling a version's report."""

from collections import Counter
from collections.abc import Sequence

from app.core import evaluation
from app.core.decision.policy import Policy
from app.core.decision.wording import default_wording
from app.core.serving.features import Feature
from app.core.training.cutoffs import cutoff_table, decision_outcomes
from app.core.training.fairness import fairness
from app.core.training.results import Importance, OutOfTime, PolicySummary, PossibleReason, Report
from app.core.training.training_set import TrainingSet
from app.core.training.validation import HeldOut


def build_report(
    records: TrainingSet,
    importances: Sequence[tuple[Feature, float]],
    held_out: HeldOut | None,
    later: OutOfTime | None,
    policy: Policy | None,
    summary: PolicySummary | None,
) -> Report:
    sample = records.sample
    counts = Counter(sample.labels)
    ranked = sorted(importances, key=lambda pair: -pair[1])
    tallies = held_out.tallies if held_out and sample.credit else []
    return Report(
        class_counts={label: counts[number] for number, label in enumerate(records.classes)},
        importance=[Importance(feature.name, importance) for feature, importance in ranked],
        confusion=held_out.confusion(records.classes) if held_out else None,
        roc=evaluation.roc(tallies),
        calibration=evaluation.calibration(tallies),
        cutoffs=cutoff_table(tallies, summary.loss_ratio) if tallies and summary else [],
        policy=summary,
        decisions=decision_outcomes(tallies, policy) if tallies and policy else [],
        out_of_time=later,
        fairness=fairness(records, held_out, policy) if held_out and policy else [],
        reasons=[_possible_reason(feature) for feature, importance in ranked if importance and sample.credit],
    )


def _possible_reason(feature: Feature) -> PossibleReason:
    code, text, if_blank, if_special = default_wording(feature)
    return PossibleReason(feature.name, code, text, if_blank, if_special if feature.special_codes else None)
