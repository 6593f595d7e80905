"""Fitting a forest."""

from dataclasses import asdict, replace
from math import isqrt
from random import Random

from app.core.forest.model import Forest
from app.core.id3.growing import Draw, grow
from app.core.id3.records import CodedSample
from app.core.id3.settings import BOUNDS, Bound, Settings, check_bounds
from app.core.id3.smoothing import smooth
from app.core.learner import Params, Preset, Progress, Sample

FOREST_BOUNDS = {**BOUNDS, "trees": Bound(int, 1, 500), "features_per_node": Bound(int, 1, 2000)}


def check_params(params: Params) -> None:
    check_bounds(params, FOREST_BOUNDS, "forest")


def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> Forest:
    check_params(params)
    given = dict(params)
    count, features = given.pop("trees", 100), given.pop("features_per_node", isqrt(len(sample.features)))
    settings = replace(Settings(3, 128, None, 10, 32, True, 1) if preset == "auto" else Settings(), **given)
    coded = CodedSample(sample, settings.bands, pool_rare=preset == "auto")
    trees = []
    for number in range(count):
        random = Random(number)
        records = coded.everyone.keep(random.getrandbits)
        tree = grow(records if records.size else coded.everyone, settings, Draw(features, random))
        trees.append(smooth(tree, settings.shrinkage, coded.codings))
        progress((number + 1) / count)
    names = [column.name for column in sample.features]
    return Forest(trees, names, {**asdict(settings), "trees": count, "features_per_node": features})
