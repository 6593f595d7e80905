"""What a person who signs a model off must be told plainly."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from app.core.learner import BAD, GOOD
from app.core.training.lookup import listed
from app.core.training.results import ModelWarning, OutOfTime, Trained, Validation
from app.core.training.signals import Signal
from app.core.training.validation import MIN_RECORDS

_ENOUGH_PER_CLASS = 100
_REMARKABLE_AUC = 0.95
_LEANED_ON = 0.1
_AUC_DROP = 0.05
_MOSTLY_FINISHED = 0.8
_FOUR_FIFTHS = 0.8


def model_warnings(
    trained: Trained, signals: Mapping[str, Signal], allowed: Collection[str], locations: Sequence[str]
) -> list[ModelWarning]:
    return [
        *_about_records(trained),
        *_about_accuracy(trained),
        *_about_features(trained, signals, allowed),
        *_about_locations(locations),
        *_about_time(trained.report.out_of_time, trained.validation),
        *_about_fairness(trained),
    ]


def _about_records(trained: Trained) -> Iterator[ModelWarning]:
    if trained.rows < MIN_RECORDS:
        yield ModelWarning(
            "illustration",
            f"With {trained.rows} records nothing can be tuned or validated; that takes {MIN_RECORDS}. "
            "This is the textbook algorithm as an illustration, and no basis for lending.",
        )
        return
    for number, side in ((BAD, "bad"), (GOOD, "good")) if trained.sample.credit else ():
        count = trained.report.class_counts[trained.classes[number]]
        if count < _ENOUGH_PER_CLASS:
            yield ModelWarning(
                f"few_{side}_loans",
                f"The model rests on too few {side} loans: {count}, where it takes {_ENOUGH_PER_CLASS} or "
                "more for its probabilities and its validation to be steady.",
            )


def _about_accuracy(trained: Trained) -> Iterator[ModelWarning]:
    validation = trained.validation
    if validation is None:
        if trained.rows >= MIN_RECORDS:
            yield ModelWarning(
                "not_validated",
                "The model could not be fitted on part of the records with these params, so nothing is "
                "known about its accuracy. Use a smaller k, or more records.",
            )
    elif validation.auc is None:
        guess = max(trained.report.class_counts.values()) / trained.rows
        if (validation.accuracy or 0) <= guess:
            yield ModelWarning(
                "no_better_than_chance",
                f"The model is no better than always answering the commonest class, which is right "
                f"{guess:.0%} of the time.",
            )
    elif validation.auc_interval is None or validation.auc_interval.low <= 0.5:
        yield ModelWarning(
            "no_better_than_chance",
            f"The model is no better than chance, as far as these records show: its AUC is "
            f"{validation.auc:.2f}, and guessing gives 0.5. Do not lend on it.",
        )
    elif validation.auc >= _REMARKABLE_AUC:
        yield ModelWarning(
            "unusually_accurate",
            f"An AUC of {validation.auc:.3f} is rare in lending. Check that the most important features "
            "are all known when a person applies.",
        )


def _about_features(
    trained: Trained, signals: Mapping[str, Signal], allowed: Collection[str]
) -> Iterator[ModelWarning]:
    for entry in trained.report.importance if signals and trained.rows >= MIN_RECORDS else ():
        if entry.importance >= _LEANED_ON and signals[entry.feature].share_from_blanks >= 0.5:
            yield ModelWarning(
                "leans_on_blanks",
                f"The model leans on whether {entry.feature!r} is blank. Check that it will be left blank "
                "for new applicants for the same reasons as in these records.",
            )
    if trained.protected_used:
        yield ModelWarning(
            "protected_used",
            f"The model uses {listed(trained.protected_used)}, which lending law may bar as a predictor.",
        )
    if unchecked := [name for name in trained.features if name in allowed]:
        yield ModelWarning(
            "leaks_allowed",
            f"The leak check skipped {listed(unchecked)}. The validation only holds if their values are "
            "known when a person applies.",
        )


def _about_locations(used: Sequence[str]) -> Iterator[ModelWarning]:
    if used:
        yield ModelWarning(
            "location_used",
            f"The model uses {listed(used)}. Where a person lives can stand in for race or origin.",
        )


def _about_time(later: OutOfTime | None, overall: Validation | None) -> Iterator[ModelWarning]:
    if later is None:
        return
    if later.validation is None or later.first_test_period is None:
        yield ModelWarning(
            "not_validated_out_of_time",
            f"{later.date_column!r} does not divide the finished loans into enough earlier and later ones "
            "for an out-of-time validation.",
        )
        return
    usual, latest = overall.auc if overall else None, later.validation.auc
    interval = later.validation.auc_interval
    if usual and latest is not None and interval and usual > max(latest + _AUC_DROP, interval.high):
        yield ModelWarning(
            "weaker_out_of_time",
            f"On the latest loans the AUC falls from {usual:.2f} to {latest:.2f}. "
            "Expect the lower figure in service.",
        )
    tested = [period for period in later.periods if period.period >= later.first_test_period]
    finished = sum(period.finished for period in tested) / sum(period.loans for period in tested)
    if finished < _MOSTLY_FINISHED:
        yield ModelWarning(
            "unfinished_loans",
            f"Only {finished:.0%} of the loans from {later.first_test_period} on have finished. Those are "
            "the early payers and early defaulters, so their bad rate is not that of the period.",
        )


def _about_fairness(trained: Trained) -> Iterator[ModelWarning]:
    for entry in trained.report.fairness:
        behind = [
            group.group
            for group in entry.groups
            if group.approval_ratio is not None and group.approval_ratio < _FOUR_FIFTHS
        ]
        if behind:
            yield ModelWarning(
                "uneven_approval",
                f"By {entry.column!r}, the suggested policy approves {listed(behind)} at less than four "
                "fifths of the rate of the best-treated group.",
            )
