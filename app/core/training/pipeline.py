"""The steps of a training run, in order."""

from contextlib import suppress
from dataclasses import replace

from app.core import evaluation
from app.core.algorithms import ALGORITHMS
from app.core.directions import find_directions
from app.core.learner import Learner, Preset, Progress, Sample
from app.core.table import Table
from app.core.training.baselines import expected_scores, own_scores, set_reference
from app.core.training.cutoffs import suggest_policy
from app.core.training.descriptions import describe_fields
from app.core.training.model_warnings import model_warnings
from app.core.training.out_of_time import out_of_time
from app.core.training.preparation import Prepared, choose, prepare
from app.core.training.reporting import build_report
from app.core.training.results import Excluded, OutOfTime, Trained
from app.core.training.spec import TrainingSpec
from app.core.training.validation import MIN_RECORDS, HeldOut, cross_validate, part
from app.errors import InvalidError

_MAX_TALLIES = 300
_MIN_LOANS_PER_TALLY = 5


def train(table: Table, spec: TrainingSpec, progress: Progress = lambda done: None) -> Trained:
    choices = choose(table, spec)
    prepared = prepare(choices, spec)
    records, preset, selection = prepared.records, choices.preset, choices.selection
    if prepared.leaks:
        prepared.leaks.check_columns()
    progress(0.1)

    held_out, later = _validate(prepared, spec, preset, part(progress, 0.1, 0.65))
    sample = _with_directions(records.sample, prepared, preset)
    params = held_out.params if held_out and held_out.params else spec.params
    learner = ALGORITHMS[spec.algorithm].package.fit(sample, preset, params, part(progress, 0.65, 0.95))
    importances = learner.importances()
    if prepared.leaks and held_out:
        names = [column.name for column in sample.features]
        prepared.leaks.check_model(held_out.tallies, dict(zip(names, importances, strict=True)))

    own = own_scores(learner, sample)
    scores = expected_scores(spec.algorithm, own, held_out, sample.credit)
    policy = summary = None
    if sample.credit:
        bad_rate = sum(sample.labels) / len(sample.labels)
        policy, summary = suggest_policy(
            spec, preset, bad_rate, scores, own, held_out.scores if held_out else None
        )
        set_reference(learner, sample, own, policy)

    features, sources = describe_fields(choices, sample, records.sources, importances)
    tallies = held_out.tallies if held_out and sample.credit else []
    trained = Trained(
        learner=learner,
        sample=sample,
        target=choices.target.name,
        classes=records.classes,
        bad_labels=choices.outcomes.bad_labels,
        good_labels=choices.outcomes.good_labels,
        preset=preset,
        features=[column.name for column in selection.features],
        excluded=[
            Excluded(use.column, use.use)
            for use in selection.uses
            if use.use != "feature" and use.use != "suspected_leak"
        ],
        protected_used=selection.protected_used,
        rows=len(sample.labels),
        rows_left_out=choices.outcomes.left_out,
        warnings=[],
        validation=held_out.summary(records.classes, sample.credit) if held_out else None,
        report=build_report(
            records, list(zip(features, importances, strict=True)), held_out, later, policy, summary
        ),
        suggested_policy=policy,
        reference_scores=scores,
        held_out=evaluation.pooled(tallies, _MAX_TALLIES, _MIN_LOANS_PER_TALLY),
        descriptions=features,
        sources=sources,
        derived=choices.derived.expressions,
        customer_column=selection.customers.name if selection.customers and held_out else None,
    )
    progress(1.0)
    warnings = model_warnings(trained, prepared.signals, prepared.allowed_leaks, selection.locations_used)
    return replace(trained, warnings=warnings)


def _validate(
    prepared: Prepared, spec: TrainingSpec, preset: Preset, progress: Progress
) -> tuple[HeldOut | None, OutOfTime | None]:
    def fit(sample: Sample, progress: Progress) -> Learner:
        directed = _with_directions(sample, prepared, preset)
        return ALGORITHMS[spec.algorithm].package.fit(directed, preset, spec.params, progress)

    records, dates = prepared.records, prepared.dates
    held_out = later = None
    if len(records.sample.labels) >= MIN_RECORDS:
        # A setting such as k may suit the whole sample and no part of it. If neither, the final fit says so.
        with suppress(InvalidError):
            held_out = cross_validate(records.sample, records.customers, fit, part(progress, 0, 0.85))
            later = out_of_time(dates, records, fit, part(progress, 0.85, 1)) if dates else None
    return held_out, later


def _with_directions(sample: Sample, prepared: Prepared, preset: Preset) -> Sample:
    """Each fit finds them in its own records, or the validation would have seen its answers."""
    if preset != "auto" or not sample.credit:
        return sample
    unasked = {column.name for column in sample.features} - prepared.asked_directions.keys()
    return replace(sample, monotone={**find_directions(sample, unasked), **sample.monotone})
