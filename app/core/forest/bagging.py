"""Fitting a bagged forest. Its settings are tuned on small trial forests, out of bag."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import repeat
from math import ceil, isqrt

from app.core.forest.bagged import BaggedForest
from app.core.id3.growing import grow_random
from app.core.id3.model import Signature
from app.core.id3.records import CodedSample, NodeRecords
from app.core.id3.settings import AUTO, ForestSettings
from app.core.id3.smoothing import probabilities, smooth
from app.core.id3.tuning import loss, options, scaled_up, simplest
from app.core.learner import Params, Preset, Progress, Sample

TUNED = ("min_leaf", "max_leaves", "shrinkage", "features_per_node")
LEAVES = (32, 80, 200, 512)
SHRINKAGES = (0.5, 10, 50, 250)
# A trial forest has a quarter of the trees, and at least these.
MIN_TRIAL_TREES = 12
TUNING_RECORDS = 20_000
# From this size trees cost more and vary less, and `auto` grows half as many.
MANY_RECORDS = 2000
# A larger sample is cut into blocks, which the trees take in turn: a tree of limited size gains no more.
BLOCK_RECORDS = 200_000


def bag(sample: Sample, preset: Preset, params: Params, progress: Progress) -> BaggedForest:
    auto = preset == "auto"
    plain = ForestSettings(
        max_leaves=LEAVES[-1], bands=64, features_per_node=max(isqrt(len(sample.features)), 1)
    )
    if auto and len(sample.labels) >= MANY_RECORDS:
        plain = replace(plain, trees=plain.trees // 2)
    settings = replace(plain, **{**(AUTO if auto else {}), **params})
    coded = CodedSample(sample, settings.bands, pool_rare=auto)
    done = 0.0
    if auto and not params.keys() >= set(TUNED):
        done = 0.3
        part = coded.records_between(0, TUNING_RECORDS)
        settings = _tuned(part, settings, params, lambda share: progress(done * share))
        settings = scaled_up(settings, params, coded.size / part.size, LEAVES[-1])
    count = min(ceil(coded.size / BLOCK_RECORDS), settings.trees)
    blocks = [
        coded.records_between(i * coded.size // count, (i + 1) * coded.size // count) for i in range(count)
    ]
    trees = []
    for seed in range(settings.trees):
        tree, _ = grow_random(blocks[seed % count], settings, settings.features_per_node, seed)
        trees.append(smooth(tree, settings.shrinkage, coded.codings))
        progress(done + (1 - done) * (seed + 1) / settings.trees)
    return BaggedForest(trees, Signature.of(sample), asdict(settings))


def _tuned(records: NodeRecords, base: ForestSettings, params: Params, progress: Progress) -> ForestSettings:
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
