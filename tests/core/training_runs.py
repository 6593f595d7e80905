"""Training quickly, and reading the result."""

import pytest

from app.core.learner import BAD
from app.core.training import TrainingSpec, train
from app.errors import InvalidError
from tests.core.training_tables import values

ALGORITHMS = ["id3", "scorecard", "knn", "forest"]
# Given settings spare most tests the time that tuning takes.
QUICK = {
    "id3": {"min_leaf": 10, "max_leaves": 16, "shrinkage": 30, "guide_trees": 0},
    "scorecard": {},
    "knn": {"k": 25, "weighting": "uniform", "smoothing": 10, "risk_weight": 1},
    "forest": {"trees": 10, "min_leaf": 5, "max_leaves": 16, "shrinkage": 30, "features_per_node": 2},
}


def trained(records, algorithm="id3", **settings):
    auto = settings.get("preset", "auto") == "auto" and len(records.ids) >= 50
    params = QUICK.get(algorithm, {}) if auto else {"trees": 10} if algorithm == "forest" else {}
    settings = {"target": "status", "bad_labels": ["B"], "params": params, **settings}
    return train(records, TrainingSpec(algorithm=algorithm, **settings))


def refusal(records, algorithm="id3", **settings):
    with pytest.raises(InvalidError) as caught:
        trained(records, algorithm, **settings)
    return caught.value


def row(model, **applicant):
    return [applicant[feature.name] for feature in model.sample.features]


def risk(model, **applicant):
    return model.learner.estimate(row(model, **applicant)).probabilities[BAD]


def risks(model, records):
    columns = [values(records, feature.name) for feature in model.sample.features]
    return [
        estimate.probabilities[BAD] for estimate in model.learner.estimate_all(zip(*columns, strict=True))
    ]


def left_out(model):
    return {entry.column: entry.reason for entry in model.excluded}


def warned(model):
    return {warning.code: warning.detail for warning in model.warnings}
