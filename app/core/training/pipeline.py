"""The steps of a training run, in order."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from app.core import evaluation
from app.core.algorithms import ALGORITHMS
from app.core.decision.policy import Policy
from app.core.decision.wording import default_wording
from app.core.learner import Learner, Params, Preset, Progress, Sample
from app.core.serving.features import Feature
from app.core.table import Column, Table
from app.core.training.baselines import expected_scores, own_scores, set_reference
from app.core.training.columns.selection import select_features
from app.core.training.cutoffs import cutoff_table, decision_outcomes, suggest_policy
from app.core.training.descriptions import describe_features
from app.core.training.fairness import fairness
from app.core.training.leaks import LeakSearch
from app.core.training.lookup import Columns
from app.core.training.model_warnings import model_warnings
from app.core.training.out_of_time import out_of_time
from app.core.training.outcomes import read_outcomes
from app.core.training.results import Importance, OutOfTime, PolicySummary, PossibleReason, Report, Trained
from app.core.training.signals import signals
from app.core.training.spec import TrainingSpec, check_spec
from app.core.training.training_set import TrainingSet, arrange
from app.core.training.validation import MIN_RECORDS, HeldOut, cross_validate, part
from app.errors import InvalidError

_MAX_TALLIES = 300
_MIN_LOANS_PER_TALLY = 5


def train(table: Table, spec: TrainingSpec, progress: Progress = lambda done: None) -> Trained:
    check_spec(spec)
    columns = Columns(table)
    target = columns.find(spec.target, "target")
    dates = _date_column(columns, spec)
    allowed = columns.names(spec.allow_leaks, "allow_leaks")
    outcomes = read_outcomes(target, spec)
    kept = [label is not None for label in outcomes.labels]
    rows = sum(kept)
    preset: Preset = spec.preset if rows >= MIN_RECORDS else "textbook"
    selection = select_features(table, target, spec, preset, kept)
    records = arrange(table.ids, selection, outcomes, dates)
    sample = records.sample
    features = [column.name for column in selection.features]
    by_feature = signals(sample) if sample.credit else {}
    leaks = LeakSearch(by_feature, allowed, features) if sample.credit and preset == "auto" else None
    if leaks:
        leaks.check_columns()
    progress(0.1)

    learner, held_out, later = _fit_and_validate(records, dates, spec, preset, part(progress, 0.1, 0.95))
    if leaks and held_out:
        leaks.check_model(held_out.tallies, dict(zip(by_feature, learner.importances(), strict=True)))

    own = own_scores(learner, sample)
    scores = expected_scores(spec.algorithm, own, held_out, sample.credit)
    policy = summary = None
    if sample.credit:
        policy, summary = suggest_policy(spec, preset, scores, [own, held_out.scores if held_out else ()])
        set_reference(learner, sample, own, policy)
    descriptions = describe_features(sample, learner, preset)
    tallies = held_out.tallies if held_out and sample.credit else []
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
        report=_report(records, learner, descriptions, held_out, later, policy, summary),
        suggested_policy=policy,
        reference_scores=scores,
        held_out=evaluation.pooled(tallies, _MAX_TALLIES, _MIN_LOANS_PER_TALLY),
        descriptions=descriptions,
        sources=[],
        derived={},
        customer_column=None,
    )
    progress(1.0)
    return replace(trained, warnings=model_warnings(trained, by_feature, allowed))


def _date_column(columns: Columns, spec: TrainingSpec) -> Column | None:
    if spec.date_column is None:
        return None
    column = columns.find(spec.date_column, "date_column")
    if column.type != "date":
        raise InvalidError(
            "not_a_date_column",
            f"date_column names {column.name!r}, which is a {column.type} column. Name the column that "
            "holds the date of each loan, or import this one as a date.",
        )
    return column


def _fit_and_validate(
    records: TrainingSet, dates: Column | None, spec: TrainingSpec, preset: Preset, progress: Progress
) -> tuple[Learner, HeldOut | None, OutOfTime | None]:
    def fit(sample: Sample, progress: Progress, params: Params = spec.params) -> Learner:
        return ALGORITHMS[spec.algorithm].package.fit(sample, preset, params, progress)

    held_out = later = None
    if len(records.sample.labels) >= MIN_RECORDS:
        # A setting such as k may suit the whole sample and no part of it. If neither, the final fit says so.
        with suppress(InvalidError):
            held_out = cross_validate(records.sample, fit, part(progress, 0, 0.55))
            later = out_of_time(dates, records, fit, part(progress, 0.55, 0.65)) if dates else None
    params = held_out.params if held_out and held_out.params else spec.params
    return fit(records.sample, part(progress, 0.65, 1), params), held_out, later


def _report(
    records: TrainingSet,
    learner: Learner,
    descriptions: list[Feature],
    held_out: HeldOut | None,
    later: OutOfTime | None,
    policy: Policy | None,
    summary: PolicySummary | None,
) -> Report:
    sample = records.sample
    counts = Counter(sample.labels)
    ranked = sorted(zip(descriptions, learner.importances(), strict=True), key=lambda pair: -pair[1])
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


def _possible_reason(feature: Feature) -> PossibleReason:
    code, text, if_blank, if_special = default_wording(feature)
    return PossibleReason(feature.name, code, text, if_blank, if_special if feature.special_codes else None)
