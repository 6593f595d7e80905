"""The records that have an outcome, as a learner's sample with the columns that travel beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import itemgetter

from app.core.learner import Sample
from app.core.table import Column, Value
from app.core.training.columns.selection import Selection
from app.core.training.outcomes import Outcomes
from app.core.training.shuffling import by_customer, class_order, fingerprints, shuffled
from app.core.values import name_key


@dataclass(frozen=True)
class TrainingSet:
    """A sample, and other columns of its records in the same order."""

    sample: Sample
    classes: tuple[str, ...]
    protected: list[Column]
    dates: Column | None
    # The fields that are no features, but that derived ones read.
    sources: list[Column]
    # Whose loan each is, if a column shows it.
    customers: Sequence[Value] | None


def arrange(
    ids: Sequence[str],
    selection: Selection,
    outcomes: Outcomes,
    dates: Column | None,
    sources: Sequence[Column],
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
    customers = with_outcome(selection.customers).values if selection.customers else None
    order = shuffled(features, prints, labels, [*beside, ids])
    if customers:
        order = by_customer(order, prints, customers)
    pick = itemgetter(*order)
    sample = Sample(features, labels, len(classes), ids, outcomes.credit)
    return TrainingSet(
        sample.take(order),
        classes,
        [replace(column, values=pick(column.values)) for column in protected],
        dates and replace(dates, values=pick(dates.values)),
        [replace(column, values=pick(with_outcome(column).values)) for column in sources],
        pick(customers) if customers else None,
    )


def _by_name(column: Column) -> str:
    return name_key(column.name)
