"""Choosing settings by how they do on records that took no part in the fit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isqrt, log
from statistics import fmean
from typing import Any, TypeVar

from app.core.bits import everyone
from app.core.entropy import information_gain
from app.core.evaluation import gini
from app.core.id3.distillation import teacher_labels
from app.core.id3.growing import grow
from app.core.id3.records import NodeRecords
from app.core.id3.settings import GrowthSettings, TreeSettings
from app.core.id3.smoothing import shrunk
from app.core.id3.tree import Tree
from app.core.learner import Params, Progress

AnySettings = TypeVar("AnySettings", bound=GrowthSettings)
# Probabilities by class, the true class, and how many records had both.
Outcome = tuple[Sequence[float], int, int]

TUNED = ("min_leaf", "max_leaves", "shrinkage")
LEAVES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 80, 100)
SHRINKAGES = (3, 30, 100, 300, 1000)
FOLDS = 3
# A teacher that only serves to compare settings can be rougher.
TRIAL_TEACHER_TREES = 20
# A distilled tree usually gains from leaves and shrinkage up to these.
USUAL_LEAVES, USUAL_SHRINKAGE = 100, 1000
# A distilled tree needs no more leaves than give this share of the gain.
FAITHFUL = 0.99
# Fewer leaves are taken if they add no more than this to the loss.
TOLERANCE = 0.002
# About the standard error of a difference in loss, times the root of the smaller class's size.
DOUBT = 0.7
# The loss of giving everyone the base rate, and by how many standard errors a pattern beats it.
CHANCE_LOSS = 1.0
LIKELY, CLEAR = 3, 4


def options(params: Params, name: str, choices: Sequence[Any]) -> Sequence[Any]:
    return [params[name]] if name in params else choices


def loss(outcomes: Iterable[Outcome]) -> float:
    """The Brier score as a share of the base rate's, less the Gini if there are two classes."""
    totals: dict[int, int] = defaultdict(int)
    tallies = []
    squares = 0.0
    for shares, label, count in outcomes:
        totals[label] += count
        squares += count * (1 - 2 * shares[label] + sum([share * share for share in shares]))
        if len(shares) == 2:
            tallies.append((shares[1], 0, count) if label else (shares[1], count, 0))
    if len(totals) < 2:
        return 0.0
    size = sum(totals.values())
    brier = squares / (size - sum(count * count for count in totals.values()) / size)
    return brier - (gini(tallies) or 0.0)


def simplest(losses: Mapping[AnySettings, float]) -> AnySettings:
    """The best settings, with the fewest leaves that do about as well."""
    best = min(losses, key=losses.__getitem__)
    return next(
        settings
        for settings, value in losses.items()
        if value <= losses[best] + TOLERANCE and replace(settings, max_leaves=best.max_leaves) == best
    )


def scaled_up(settings: AnySettings, params: Params, times: float, max_leaves: int) -> AnySettings:
    """The settings for `times` as many records as they were tuned on, which support more leaves."""
    if "max_leaves" in params or not settings.max_leaves:
        return settings
    return replace(settings, max_leaves=min(round(settings.max_leaves * times**0.5), max_leaves))


def cross_validate(
    records: NodeRecords, base: TreeSettings, params: Params, progress: Progress
) -> TreeSettings:
    """One tree a fold serves every size and shrinkage, since neither changes which split comes next.

    Sizes are compared before the directions are imposed, which changes a tree's accuracy little.
    """
    small = max(isqrt(records.size) // 10, 2)
    leaf_sizes = options(params, "min_leaf", [small] if base.guide_trees else [small, 5 * small])
    sizes = options(params, "max_leaves", LEAVES)
    shrinkages = options(params, "shrinkage", SHRINKAGES)
    by_fold: dict[TreeSettings, list[float]] = defaultdict(list)
    for fold in range(FOLDS):
        held, kept = fold_of(records, fold, FOLDS)
        for min_leaf in leaf_sizes if kept.size else ():
            settings = replace(base, min_leaf=min_leaf, max_leaves=sizes[-1])
            tree = grow(
                kept,
                settings,
                teacher=teacher_labels(kept, min(base.guide_trees, TRIAL_TEACHER_TREES)),
            )
            if base.guide_trees and not fold:
                sizes = _up_to_faithful(tree, sizes)
            by_size = _held_out_counts(tree, held, sizes)
            for shrinkage in shrinkages:
                shares = list(zip(*shrunk(tree, shrinkage), strict=True))
                for leaves, counts in zip(sizes, by_size, strict=True):
                    outcomes = ((shares[node], label, count) for (node, label), count in counts.items())
                    by_fold[replace(settings, max_leaves=leaves, shrinkage=shrinkage)].append(loss(outcomes))
        progress((fold + 1) / FOLDS)
        losses = {settings: fmean(values) for settings, values in by_fold.items()}
        doubt = DOUBT / max(min(records.counts) * (fold + 1) / FOLDS, 1) ** 0.5
        best = min(losses.values(), default=CHANCE_LOSS)
        # A teacher is dear, so further folds are grown only to tell a weak pattern from none.
        if base.guide_trees and best < CHANCE_LOSS - CLEAR * doubt:
            break
    # The best of many settings beats chance a little on pure noise, which deserves the smallest tree.
    if len(records.counts) == 2 and best > CHANCE_LOSS - LIKELY * doubt:
        return simplest({one: value for one, value in losses.items() if one.max_leaves == sizes[0]})
    return simplest({one: value - doubt * _head_start(one) for one, value in losses.items()})


def _up_to_faithful(tree: Tree, sizes: Sequence[int | None]) -> Sequence[int | None]:
    """The sizes up to the first that says nearly all that the whole tree has learnt from its teacher."""

    def gain(leaves: int | None) -> float:
        answering = tree.pruned_to(leaves)
        ends = {answering[index] for index, node in enumerate(tree.nodes) if not node.split}
        return information_gain([tree.nodes[end].teacher_counts or tree.nodes[end].counts for end in ends])

    enough = FAITHFUL * gain(sizes[-1])
    return sizes[: 1 + next(at for at, leaves in enumerate(sizes) if gain(leaves) >= enough)]


def _head_start(settings: TreeSettings) -> float:
    """From 0 to 2. Few records judge noisily, so what is usually best stays unless it is clearly worse."""
    leaves = min(settings.max_leaves or USUAL_LEAVES, USUAL_LEAVES)
    shrinkage = min(max(settings.shrinkage, 1), USUAL_SHRINKAGE)
    return log(leaves, USUAL_LEAVES) + log(shrinkage, USUAL_SHRINKAGE) if settings.guide_trees else 0.0


def fold_of(records: NodeRecords, fold: int, folds: int) -> tuple[NodeRecords, NodeRecords]:
    """A run of each class, which keeps the copies of a record together, and the other records."""
    return records.parted(lambda size: everyone(size * (fold + 1) // folds) ^ everyone(size * fold // folds))


def _held_out_counts(
    tree: Tree, held: NodeRecords, sizes: Sequence[int | None]
) -> list[dict[tuple[int, int], int]]:
    """For each size of the tree, the held-out records by answering node and class."""
    ends = [Counter(tree.ends(held.numbering.sample.rows_at(some))) for some in held.positions]
    by_size = []
    for answering in map(tree.pruned_to, sizes):
        counts: dict[tuple[int, int], int] = defaultdict(int)
        for label, reached in enumerate(ends):
            for end, count in reached.items():
                counts[answering[end], label] += count
        by_size.append(counts)
    return by_size
