"""The records that have an outcome, as a learner's sample with the columns that travel beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import itemgetter

from app.core.learner import Sample
from app.core.table import Column
from app.core.training.columns.selection import Selection
from app.core.training.outcomes import Outcomes
from app.core.training.shuffling import class_order, fingerprints, shuffled
from app.core.values import fold


@dataclass(frozen=True)
class TrainingSet:
    """`protected` and `dates` are in the sample's order."""

    sample: Sample
    classes: tuple[str, ...]
    protected: list[Column]
    dates: Column | None


def arrange(
    ids: Sequence[str], selection: Selection, outcomes: Outcomes, dates: Column | None
) -> TrainingSet:
    kept = [label is not None for label in outcomes.labels]
    labels = [label for label in outcomes.labels if label is not None]

    def with_outcome(column: Column) -> Column:
        return replace(column, values=list(compress(column.values, kept))) if outcomes.left_out else column

    features = sorted(map(with_outcome, selection.features), key=_by_name)
    protected = list(map(with_outcome, selection.protected))
    dates = dates and with_outcome(dates)
    ids = list(compress(ids, kept))
    prints = fingerprints(features)
    classes = outcomes.classes
    if not outcomes.credit:
        ranking = class_order(prints, labels, len(classes))
        classes = tuple(classes[label] for label in ranking)
        labels = list(map({label: number for number, label in enumerate(ranking)}.__getitem__, labels))
    beside = [column.values for column in (dates, *sorted(protected, key=_by_name)) if column]
    order = shuffled(features, prints, labels, [*beside, ids])
    pick = itemgetter(*order)
    sample = Sample(
        features, labels, len(classes), ids, outcomes.credit, selection.monotone, selection.special_codes
    )
    return TrainingSet(
        sample.take(order),
        classes,
        [replace(column, values=pick(column.values)) for column in protected],
        dates and replace(dates, values=pick(dates.values)),
    )


def _by_name(column: Column) -> str:
    return fold(column.name)
