"""Fitting one tree: the preset and the parameters give the settings, and tuning fills in the rest."""

from dataclasses import asdict, replace

from app.core.id3.growing import grow
from app.core.id3.model import DecisionTree
from app.core.id3.records import CodedSample
from app.core.id3.settings import BOUNDS, Settings, check_bounds
from app.core.id3.smoothing import smooth
from app.core.learner import Params, Preset, Progress, Sample

AUTO = Settings(10, 60, None, 100, 32, True, 1)


def check_params(params: Params) -> None:
    check_bounds(params, BOUNDS, "id3")


def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> DecisionTree:
    check_params(params)
    settings = replace(AUTO if preset == "auto" else Settings(), **params)
    coded = CodedSample(sample, settings.bands, pool_rare=preset == "auto")
    tree = smooth(grow(coded.everyone, settings), settings.shrinkage, coded.codings)
    progress(1.0)
    return DecisionTree(tree, [column.name for column in sample.features], asdict(settings))
