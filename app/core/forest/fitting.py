"""Fitting a forest: the preset and the parameters give the settings, and tuning fills in the rest."""

from dataclasses import asdict, replace
from math import ceil, isqrt

from app.core.forest.model import Forest
from app.core.forest.tuning import LEAVES, TUNED, out_of_bag
from app.core.garbage_collection import garbage_collection_paused
from app.core.id3.growing import grow_random
from app.core.id3.model import Signature
from app.core.id3.records import CodedSample
from app.core.id3.settings import AUTO, FOREST_RANGES, ForestSettings, check_ranges
from app.core.id3.smoothing import smooth
from app.core.id3.tuning import scaled_up
from app.core.learner import Params, Preset, Progress, Sample

TUNING_RECORDS = 20_000
# From this size trees cost more and vary less, and `auto` grows half as many.
MANY_RECORDS = 2000
# A larger sample is cut into blocks, which the trees take in turn: a tree of limited size gains no more.
BLOCK_RECORDS = 200_000


def check_params(params: Params) -> None:
    check_ranges(params, FOREST_RANGES, "forest")


@garbage_collection_paused()
def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> Forest:
    check_params(params)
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
        settings = out_of_bag(part, settings, params, lambda share: progress(done * share))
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
    return Forest(trees, Signature.of(sample), asdict(settings))
