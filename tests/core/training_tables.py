"""Small tables for the tests of training."""

import csv
import math
import random
from dataclasses import replace

import pytest

from app.core.learner import BAD
from app.core.table import Column, Table
from app.core.training import TrainingSpec, train
from app.errors import InvalidError
from tests.data import TEXTBOOK

ALGORITHMS = ["id3", "knn", "forest"]
# Given settings spare most tests the time that tuning takes.
QUICK = {
    "id3": {"min_leaf": 10, "max_leaves": 16, "shrinkage": 30, "guide_trees": 0},
    "knn": {"k": 25, "weighting": "uniform", "smoothing": 10, "risk_weight": 1},
    "forest": {"trees": 10, "min_leaf": 5, "max_leaves": 16, "shrinkage": 30, "features_per_node": 2},
}


def column(name, values, kind=None):
    values = [float(value) if isinstance(value, int) else value for value in values]
    numeric = any(isinstance(value, float) for value in values)
    return Column(name, kind or ("number" if numeric else "category"), values)


def table(**columns):
    made = [each if isinstance(each, Column) else column(name, each) for name, each in columns.items()]
    return Table([str(number) for number in range(1, len(made[0].values) + 1)], made)


def with_columns(base, **columns):
    return replace(base, columns=[*base.columns, *table(**columns).columns])


def values(base, name):
    return next(column.values for column in base.columns if column.name == name)


def rows_of(base, positions):
    """Numbered afresh, as a file with these rows would be."""
    return table(**{c.name: replace(c, values=[c.values[at] for at in positions]) for c in base.columns})


def textbook(name):
    with (TEXTBOOK / f"{name}.csv").open(newline="") as file:
        return table(**{header: cells for header, *cells in zip(*csv.reader(file), strict=True)})


def loans(count=600, seed=0):
    """Synthetic loans, a quarter of them bad. Risk rises with debt and renting, and falls with income."""
    rng = random.Random(seed)
    income = [round(rng.lognormvariate(10.5, 0.4)) for _ in range(count)]
    debt = [round(rng.uniform(5, 60), 1) for _ in range(count)]
    home = rng.choices(["own", "rent", "family"], k=count)
    savings = [None if rng.random() < 0.2 else rng.randrange(50) * 100 for _ in range(count)]
    risks = [
        -1.9 + (ratio - 30) / 15 - 1.5 * (math.log(earned) - 10.5) + (lives == "rent")
        for earned, ratio, lives in zip(income, debt, home, strict=True)
    ]
    status = ["B" if rng.random() < 1 / (1 + math.exp(-risk)) else "G" for risk in risks]
    return table(income=income, debt=debt, home=home, savings=savings, status=status)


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
