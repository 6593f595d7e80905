"""The steps of a training run, in order."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

from app.core import evaluation
from app.core.learner import BAD, Learner, Preset, Progress, Sample
from app.core.policy import Policy
from app.core.reasons import wording
from app.core.table import Column, Table
from app.core.training.cautions import cautions
from app.core.training.cutoffs import cutoff_table, decision_outcomes, suggest_policy
from app.core.training.fairness import fairness
from app.core.training.features import select_features
from app.core.training.leaks import LeakSearch
from app.core.training.lookup import find, find_all
from app.core.training.out_of_time import out_of_time
from app.core.training.outcomes import read_outcomes
from app.core.training.records import Records, arrange
from app.core.training.results import Importance, OutOfTime, PolicySummary, PossibleReason, Report, Trained
from app.core.training.signals import signals
from app.core.training.spec import LEARNERS, TrainingSpec, check_spec
from app.core.training.validation import FEWEST_RECORDS, HeldOut, cross_validate, part
from app.errors import InvalidError

_MOST_REFERENCE_SCORES = 5000
_MOST_REFERENCE_APPLICANTS = 2000


def train(table: Table, spec: TrainingSpec, progress: Progress = lambda done: None) -> Trained:
    check_spec(spec)
    target = find(table, spec.target, "target")
    dates = _date_column(table, spec)
    allowed = find_all(table, spec.allow_leaks, "allow_leaks")
    outcomes = read_outcomes(target, spec)
    kept = [label is not None for label in outcomes.labels]
    rows = sum(kept)
    preset: Preset = spec.preset if rows >= FEWEST_RECORDS else "textbook"
    selection = select_features(table, target, spec, preset, kept)
    records = arrange(table.ids, selection, outcomes, dates)
    sample = records.sample
    features = [column.name for column in selection.features]
    by_feature = signals(sample) if sample.credit else {}
    leaks = LeakSearch(by_feature, allowed, features) if sample.credit and preset == "auto" else None
    if leaks:
        leaks.check_columns()
    progress(0.1)

    def fit(records: Sample, progress: Progress) -> Learner:
        return LEARNERS[spec.algorithm].fit(records, preset, spec.params, progress)

    held_out = later = None
    if rows >= FEWEST_RECORDS:
        # A setting such as k may suit the whole sample and no part of it. If neither, the final fit says so.
        with suppress(InvalidError):
            held_out = cross_validate(sample, fit, part(progress, 0.1, 0.5))
            later = out_of_time(dates, records, fit, part(progress, 0.5, 0.6)) if dates else None
    params = held_out.params if held_out and held_out.params else spec.params
    learner = LEARNERS[spec.algorithm].fit(sample, preset, params, part(progress, 0.6, 0.95))
    if leaks and held_out:
        leaks.check_model(held_out.tallies, dict(zip(by_feature, learner.importances(), strict=True)))

    scores = _reference_scores(learner, sample)
    policy = summary = None
    if sample.credit:
        policy, summary = suggest_policy(spec, preset, sorted(scores), held_out.scores if held_out else ())
        _set_reference(learner, sample, scores, policy)
    trained = Trained(
        learner=learner,
        sample=sample,
        target=target.name,
        classes=records.classes,
        bad_labels=outcomes.bad_labels,
        good_labels=outcomes.good_labels,
        preset=preset,
        features=features,
        excluded=selection.excluded,
        protected_used=[column.name for column in selection.protected if column.name in features],
        rows=rows,
        rows_left_out=outcomes.left_out,
        warnings=[],
        validation=held_out.summary(records.classes, sample.credit) if held_out else None,
        report=_report(records, learner, held_out, later, policy, summary),
        suggested_policy=policy,
        reference_scores=sorted(scores),
    )
    progress(1.0)
    return replace(trained, warnings=cautions(trained, by_feature, allowed))


def _date_column(table: Table, spec: TrainingSpec) -> Column | None:
    if spec.date_column is None:
        return None
    column = find(table, spec.date_column, "date_column")
    if column.type != "date":
        raise InvalidError(
            "not_a_date_column",
            f"date_column names {column.name!r}, which is a {column.type} column. Name the column that "
            "holds the date of each loan, or import this one as a date.",
        )
    return column


def _reference_scores(learner: Learner, sample: Sample) -> list[float]:
    estimates = learner.estimate_all([column.values[:_MOST_REFERENCE_SCORES] for column in sample.features])
    return [each.probabilities[BAD] if sample.credit else max(each.probabilities) for each in estimates]


def _set_reference(learner: Learner, sample: Sample, scores: Sequence[float], policy: Policy) -> None:
    approved = [policy.decide(score) == "approve" for score in scores]
    if not any(approved):
        safest = sorted(scores)[len(scores) // 10]
        approved = [score <= safest for score in scores]
    positions = list(compress(range(len(scores)), approved))[:_MOST_REFERENCE_APPLICANTS]
    learner.set_reference([[column.values[position] for position in positions] for column in sample.features])


def _report(
    records: Records,
    learner: Learner,
    held_out: HeldOut | None,
    later: OutOfTime | None,
    policy: Policy | None,
    summary: PolicySummary | None,
) -> Report:
    sample = records.sample
    counts = Counter(sample.labels)
    ranked = sorted(zip(sample.features, learner.importances(), strict=True), key=lambda pair: -pair[1])
    tallies = held_out.tallies if held_out and sample.credit else []
    return Report(
        class_counts={label: counts[number] for number, label in enumerate(records.classes)},
        importance=[Importance(column.name, importance) for column, importance in ranked],
        confusion=held_out.confusion(records.classes) if held_out else None,
        roc=evaluation.roc(tallies),
        calibration=evaluation.calibration(tallies),
        cutoffs=cutoff_table(tallies, summary.loss_ratio) if tallies and summary else [],
        policy=summary,
        decisions=decision_outcomes(tallies, policy) if tallies and policy else [],
        out_of_time=later,
        fairness=fairness(records, held_out, policy) if held_out and policy else [],
        reasons=[_possible_reason(column) for column, importance in ranked if importance and sample.credit],
    )


def _possible_reason(column: Column) -> PossibleReason:
    usual = wording(column.name, column.type, blank=False)
    return PossibleReason(
        column.name, usual.code, usual.text, wording(column.name, column.type, blank=True).text
    )
