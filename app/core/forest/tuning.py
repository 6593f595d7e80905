"""Choosing a forest's settings on small trial forests, where each tree scores the records it did not see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

from app.core.id3.growing import grow_random
from app.core.id3.records import NodeRecords
from app.core.id3.settings import ForestSettings
from app.core.id3.smoothing import probabilities
from app.core.id3.tuning import loss, options, simplest
from app.core.learner import Params, Progress

TUNED = ("min_leaf", "max_leaves", "shrinkage", "features_per_node")
LEAVES = (32, 80, 200, 512)
SHRINKAGES = (0.5, 10, 50, 250)
# A trial forest has a quarter of the trees, and at least these.
MIN_TRIAL_TREES = 12


def out_of_bag(
    records: NodeRecords, base: ForestSettings, params: Params, progress: Progress
) -> ForestSettings:
    shrinkages = options(params, "shrinkage", SHRINKAGES)
    usual = base.features_per_node
    # The usual forest, and a more random one, which suits local patterns and needs more leaves for them.
    kinds = [
        {"min_leaf": 3, "features_per_node": usual, "max_leaves": LEAVES[-2]},
        {"min_leaf": 1, "features_per_node": max(usual // 3, 1), "max_leaves": LEAVES[-1]},
    ]
    growths = dict.fromkeys(replace(base, **{**kind, **params}) for kind in kinds)
    losses: dict[ForestSettings, float] = {}
    for number, settings in enumerate(growths):
        sizes = options(params, "max_leaves", [size for size in LEAVES if size <= (settings.max_leaves or 0)])
        losses |= _trial(records, settings, sizes, shrinkages)
        progress((number + 1) / len(growths))
    return simplest(losses)


def _trial(
    records: NodeRecords, settings: ForestSettings, sizes: Sequence[int], shrinkages: Sequence[float]
) -> dict[ForestSettings, float]:
    sample = records.numbering.sample
    # The trees' nodes are numbered on from each other. By class and position: where a record ended.
    ends: dict[tuple[int, int], list[int]] = defaultdict(list)
    trees = []
    nodes = 0
    for seed in range(max(settings.trees // 4, MIN_TRIAL_TREES)):
        tree, unseen = grow_random(records, settings, settings.features_per_node, seed)
        for label, positions in enumerate(unseen.positions):
            for position, end in zip(positions, tree.ends(sample.rows_at(positions)), strict=True):
                ends[label, position].append(nodes + end)
        trees.append(tree)
        nodes += len(tree.nodes)
    pruned = {leaves: [tree.pruned_to(leaves) for tree in trees] for leaves in sizes}
    losses = {}
    for shrinkage in shrinkages:
        by_tree = [probabilities(tree, shrinkage, sample.codings) for tree in trees]
        for leaves in sizes:
            means = []
            for by_class in zip(*by_tree, strict=True):
                pairs = zip(by_class, pruned[leaves], strict=True)
                share_at = [shares[node] for shares, answering in pairs for node in answering].__getitem__
                means.append([sum(map(share_at, nodes)) / len(nodes) for nodes in ends.values()])
            outcomes = zip(zip(*means, strict=True), (label for label, _ in ends), repeat(1))
            losses[replace(settings, max_leaves=leaves, shrinkage=shrinkage)] = loss(outcomes)
    return losses
