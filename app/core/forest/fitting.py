"""Which kind of forest a sample gets, and which kind was stored."""

from typing import Any

from app.core.forest.bagged import BaggedForest
from app.core.forest.bagging import bag
from app.core.forest.boosted import BoostedForest
from app.core.forest.boosting import boost
from app.core.garbage_collection import garbage_collection_paused
from app.core.id3.settings import ForestParams, check_ranges
from app.core.learner import Params, Preset, Progress, Sample

Forest = BoostedForest | BaggedForest


def check_params(params: Params) -> None:
    check_ranges(params, ForestParams, "forest")


@garbage_collection_paused()
def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> Forest:
    check_params(params)
    if preset == "auto" and sample.credit:
        return boost(sample, params, progress)
    return bag(sample, preset, params, progress)


@garbage_collection_paused()
def load(data: dict[str, Any]) -> Forest:
    return BoostedForest.from_data(data) if "steps" in data else BaggedForest.from_data(data)
