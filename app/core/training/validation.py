"""Trying a model on records that took no part in fitting or tuning it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from app.core import evaluation
from app.core.evaluation import Confusion, Tally
from app.core.learner import BAD, Learner, Params, Progress, Sample
from app.core.table import Value
from app.core.training.results import Method, Validation

Fit = Callable[[Sample, Progress], Learner]

# With fewer records than this nothing can be tuned or validated.
MIN_RECORDS = 50

_FOLDS = 5
# This many records outside the largest class fix an AUC to about 0.012, so more folds would add little.
_ENOUGH_MINORITY = 600
_MAX_FITTED = 200_000
_MAX_FITTED_IN_ALL = 400_000
_USUAL_TESTED, _MAX_TESTED = 20_000, 100_000


@dataclass(frozen=True)
class HeldOut:
    """Each tested record's position in the sample, its class, and the probabilities that it was given."""

    method: Method
    positions: list[int]
    labels: list[int]
    probabilities: list[tuple[float, ...]]
    # Settings that were tuned on nearly the whole sample, and so can serve the final fit.
    params: Params | None = None

    @cached_property
    def scores(self) -> list[float]:
        return [probabilities[BAD] for probabilities in self.probabilities]

    @cached_property
    def tallies(self) -> list[Tally]:
        return evaluation.tally(self.scores, self.labels)

    def confusion(self, classes: Sequence[str]) -> Confusion:
        return evaluation.confusion(classes, self.labels, map(evaluation.most_probable, self.probabilities))

    def summary(self, classes: Sequence[str], credit: bool) -> Validation:
        accuracy = self.confusion(classes).accuracy
        if not credit:
            return Validation(self.method, len(self.labels), accuracy)
        return Validation(
            self.method,
            len(self.labels),
            accuracy,
            evaluation.auc(self.tallies),
            evaluation.auc_interval(self.tallies),
            evaluation.gini(self.tallies),
            evaluation.ks(self.tallies),
            evaluation.brier(self.tallies),
        )


def cross_validate(
    sample: Sample, customers: Sequence[Value] | None, fit: Fit, progress: Progress
) -> HeldOut:
    """Five folds with the classes in proportion, of which a large sample needs only the first few."""
    size = len(sample.labels)
    minority = size - max(Counter(sample.labels).values())
    folds = _folds(sample.labels) if customers is None else _folds_by_customer(sample.labels, customers)
    wanted = min(ceil(_FOLDS * _ENOUGH_MINORITY / minority), max(_MAX_FITTED_IN_ALL // size, 1), _FOLDS)
    tests, probabilities = [], []
    for number in range(wanted):
        fitted = [position for position, fold in enumerate(folds) if fold != number]
        tested = [position for position, fold in enumerate(folds) if fold == number]
        stage = part(progress, number / wanted, (number + 1) / wanted)
        learner, trial = fit_and_test(sample, fitted, tested, fit, stage, "holdout")
        tests += trial.positions
        probabilities += trial.probabilities
    return HeldOut(
        "holdout" if wanted == 1 else "cross_validation",
        tests,
        [sample.labels[position] for position in tests],
        probabilities,
        learner.params if wanted == 1 and len(fitted) <= _MAX_FITTED else None,
    )


def fit_and_test(
    sample: Sample, fitted: list[int], tested: list[int], fit: Fit, progress: Progress, method: Method
) -> tuple[Learner, HeldOut]:
    """Both lists of positions are ascending, so that their beginnings are fair samples of them."""
    learner = fit(sample.take(fitted[:_MAX_FITTED]), part(progress, 0, 0.9))
    minority = len(tested) - max(Counter(map(sample.labels.__getitem__, tested)).values())
    needed = _ENOUGH_MINORITY * len(tested) // max(minority, 1)
    tested = tested[: min(max(needed, _USUAL_TESTED), _MAX_TESTED)]
    test = sample.take(tested)
    estimates = learner.estimate_all(test.rows())
    progress(1.0)
    return learner, HeldOut(method, tested, list(test.labels), [each.probabilities for each in estimates])


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that takes the whole from `start` to `end`."""
    return lambda done: progress(min(start + done * (end - start), end))


def _folds(labels: Sequence[int]) -> list[int]:
    """Each record's fold. A fold is a run of each class, which keeps the copies of a record in one."""
    runs = {}
    for label, size in Counter(labels).items():
        # Classes too small to be in every fold take turns, so that no fold is left empty.
        first = label if size < _FOLDS else 0
        runs[label] = iter([(first + rank * _FOLDS // size) % _FOLDS for rank in range(size)])
    return list(map(next, map(runs.__getitem__, labels)))


def _folds_by_customer(labels: Sequence[int], customers: Sequence[Value]) -> list[int]:
    """Customers are dealt out as records are, each by the highest class among their loans."""
    # A value that a whole fold's worth of loans share is a placeholder such as 0, and no person.
    nobody = {None, *(each for each, loans in Counter(customers).items() if loans > len(labels) / _FOLDS)}
    owners = [(position,) if each in nobody else each for position, each in enumerate(customers)]
    classes: dict[object, int] = {}
    for owner, label in zip(owners, labels, strict=True):
        classes[owner] = max(label, classes.get(owner, label))
    fold_of = dict(zip(classes, _folds(list(classes.values())), strict=True))
    folds = list(map(fold_of.__getitem__, owners))
    can_fill_folds = sum(size > 1 for size in Counter(folds).values()) == _FOLDS
    return folds if can_fill_folds else _folds(labels)
