"""Shorthands for the tests of any learner."""

import json

from app.core import forest, id3, knn, scorecard
from app.core.forest.bagged import BaggedForest
from app.core.forest.boosted import BoostedForest

_LOADERS = {
    id3.DecisionTree: id3.load,
    BaggedForest: forest.load,
    BoostedForest: forest.load,
    knn.Neighbours: knn.load,
    scorecard.Scorecard: scorecard.load,
}


def columns_of(sample):
    return [column.values for column in sample.features]


def rows_of(sample):
    return list(sample.rows())


def reloaded(model):
    return _LOADERS[type(model)](json.loads(json.dumps(model.to_data(), allow_nan=False)))
