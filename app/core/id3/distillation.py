"""Distillation: steadier labels for a tree that has few records to learn from.

Low in such a tree, a few defaults more or less decide which feature wins. The probabilities of a boosted
forest, the teacher, carry less of that luck and already keep the directions, so splits are chosen on them.
"""

from itertools import chain

from app.core.bits import select
from app.core.id3.boosting import CAUTIOUS_TREES, SIGNS, boost_cautiously, usual_settings
from app.core.id3.records import CodedSample, NodeRecords
from app.core.logistic import logistic

# More records than these are steady enough with their own labels.
MAX_DISTILLED = 50_000
# A probability is written as this many copies of the record, the right share of them bad.
COPIES = 16
# A large sample gets down to a quarter as many, to stay near this size.
MAX_COPIED = 100_000


def usual_trees(records: NodeRecords) -> int:
    """How many trees `auto` gives a credit model's teacher."""
    return CAUTIOUS_TREES if records.size <= MAX_DISTILLED else 0


def teacher_labels(records: NodeRecords, trees: int) -> NodeRecords | None:
    if not trees or records.size < 2:
        return None
    copies = max(min(COPIES, MAX_COPIED // records.size), COPIES // 4)
    as_good: list[int] = []
    as_bad: list[int] = []
    owed = 0.5  # What rounding takes from one record is given to the next.
    for position, risk in sorted(_risks(records, trees)):
        owed += copies * risk
        count = min(int(owed), copies)
        owed -= count
        as_bad += [position] * count
        as_good += [position] * (copies - count)
    return NodeRecords.packed(records.numbering.sample, [as_good, as_bad])


def _risks(records: NodeRecords, trees: int) -> list[tuple[int, float]]:
    """Each record's position, and its probability of bad by a teacher that saw these records alone."""
    positions = sorted(chain(*records.positions))
    sample = records.numbering.sample.source.take(positions)
    settings = usual_settings(len(sample.features), trees)
    booster, _ = boost_cautiously(CodedSample(sample, settings.bands, pool_rare=True, narrow=True), settings)
    return [
        (positions[place], logistic(sign * margin))
        for label, sign in enumerate(SIGNS)
        for margin, some in booster.margins(booster.records, label)
        for place in select(booster.records.numbering.positions[label], some)
    ]
