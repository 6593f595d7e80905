"""Shorthands for the tests of any learner."""

import json

from app.core import forest, id3, knn, scorecard

_LOADERS = {
    id3.DecisionTree: id3.load,
    forest.Forest: forest.load,
    knn.Neighbours: knn.load,
    scorecard.Scorecard: scorecard.load,
}


def columns_of(sample):
    return [column.values for column in sample.features]


def rows_of(sample):
    return list(sample.rows())


def reloaded(model):
    return _LOADERS[type(model)](json.loads(json.dumps(model.to_data(), allow_nan=False)))
