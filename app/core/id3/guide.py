"""Steadier labels for a tree that has few records to learn from.

Low in such a tree, a few defaults more or less decide which feature wins. A small forest's probabilities
carry less of that luck, so the tree's splits are chosen on them ("born again trees", Breiman and Shang 1996).
"""

from dataclasses import replace
from math import isqrt
from operator import add

from app.core.id3.growing import grow_random
from app.core.id3.records import Records
from app.core.id3.settings import TreeSettings
from app.core.id3.smoothing import probabilities
from app.core.learner import BAD

# A probability is written as this many copies of the record, the right share of them bad.
COPIES = 16
# A large sample gets fewer copies, to stay near this size.
GUIDE_SIZE = 400_000


def guide_for(records: Records, settings: TreeSettings) -> Records | None:
    if not settings.guide_trees:
        return None
    sample = records.frame.sample
    positions = sorted(position for some in records.positions for position in some)
    own_rows = list(sample.rows_at(positions))
    member = replace(settings, min_leaf=3, max_leaves=64, max_depth=None, shrinkage=150, chance_penalty=2)
    sums = [0.0] * len(positions)
    for seed in range(settings.guide_trees):
        tree, _ = grow_random(records, member, isqrt(len(sample.codings)), seed)
        bad = probabilities(tree, member.shrinkage, sample.codings)[BAD]
        sums = list(map(add, sums, map(bad.__getitem__, tree.ends(own_rows))))
    copies = max(min(COPIES, GUIDE_SIZE // len(positions)), 1)
    as_good: list[int] = []
    as_bad: list[int] = []
    owed = 0.0  # What rounding takes from one record is given to the next.
    for position, total in zip(positions, sums, strict=True):
        owed += copies * total / settings.guide_trees
        count = min(int(owed), copies)
        owed -= count
        as_bad += [position] * count
        as_good += [position] * (copies - count)
    return Records.packed(sample, [as_good, as_bad])
