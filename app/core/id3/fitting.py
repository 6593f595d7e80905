"""Fitting one tree: the preset and the parameters give the settings, and tuning fills in the rest."""

from dataclasses import asdict, replace
from functools import partial

from app.core.garbage_collection import garbage_collection_paused
from app.core.id3.category_rates import CategoryRates
from app.core.id3.checked_reasons import checked_impacts
from app.core.id3.distillation import teacher_labels, usual_trees
from app.core.id3.growing import grow
from app.core.id3.model import DecisionTree, FindImpacts, Signature
from app.core.id3.reasons import node_impacts
from app.core.id3.records import CodedSample
from app.core.id3.settings import AUTO, TreeParams, TreeSettings, check_ranges
from app.core.id3.smoothing import smooth, smooth_and_prune
from app.core.id3.tuning import LEAVES, TUNED, cross_validate, scaled_up
from app.core.learner import Params, Preset, Progress, Sample
from app.errors import InvalidError

TUNING_RECORDS = 50_000


def check_params(params: Params) -> None:
    check_ranges(params, TreeParams, "id3")


@garbage_collection_paused()
def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> DecisionTree:
    check_params(params)
    auto = preset == "auto"
    settings = TreeSettings(**{**(AUTO if auto else {}), **params})
    if settings.guide_trees and not sample.credit:
        raise InvalidError(
            "invalid_params", "'guide_trees' is for credit models. Give bad_labels, or drop it."
        )
    coded = CodedSample(sample, settings.bands, pool_rare=auto)
    everyone = coded.records_between(0, coded.size)
    if auto and sample.credit and "guide_trees" not in params:
        settings = replace(settings, guide_trees=usual_trees(everyone))
    done = 0.0
    if auto and not params.keys() >= set(TUNED):
        done = 0.5
        part = coded.records_between(0, TUNING_RECORDS)
        settings = cross_validate(part, settings, params, lambda share: progress(done * share))
        settings = scaled_up(settings, params, coded.size / part.size, LEAVES[-1])
    tree = grow(
        everyone,
        settings,
        teacher=teacher_labels(everyone, settings.guide_trees),
        keep_gains=True,
        progress=lambda share: progress(done + (1 - done) * share),
    )
    if auto and sample.credit:
        tree = smooth_and_prune(tree, settings.shrinkage, coded.codings)
        find_impacts: FindImpacts = partial(
            checked_impacts, codings=coded.codings, rates=CategoryRates(everyone)
        )
    else:
        tree, find_impacts = smooth(tree, settings.shrinkage, coded.codings), node_impacts
    progress(1.0)
    return DecisionTree(tree, Signature.of(sample), asdict(settings), find_impacts=find_impacts)
