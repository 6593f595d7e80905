"""What the scorecard and k-NN share: effects that keep the directions, and reasons that are true."""

import random
from dataclasses import replace

import pytest

from app.core import knn, scorecard
from tests.core.learners import columns_of, reloaded, rows_of
from tests.core.tree_samples import NAMES, awkward, fit, risk, sample_of, strangers

LEARNED = {"k": 15, "weighting": "uniform", "smoothing": 15, "risk_weight": 1}
MODELS = {
    "scorecard": (scorecard, {}),
    "learned": (knn, LEARNED),
    "learned by rank": (knn, LEARNED | {"risk_weight": 0.3, "weighting": "distance"}),
    "gower": (knn, {"k": 15, "weighting": "uniform", "smoothing": 1, "metric": "gower"}),
    "overlap": (knn, {"k": 15, "weighting": "uniform", "smoothing": 1, "metric": "overlap"}),
}
ADDITIVE = ["scorecard", "learned", "learned by rank"]


def fitted(name, sample, approved=None):
    package, params = MODELS[name]
    model = fit(sample, "auto", package, **params)
    model.set_reference(approved or columns_of(sample))
    return reloaded(model)


def cited(model, *row):
    return [at for at, _ in model.estimate(row, 0).impacts]


def derogatory_records():
    """Risk rises with the count, and a blank or the code -9 is safer than a count of 0."""
    rng = random.Random(0)
    counts = [rng.choice([None, None, -9, 0, 0, 1, 3]) for _ in range(1500)]
    noise = [rng.randrange(50) for _ in counts]
    outcomes = [NAMES[rng.random() < {0: 0.3, 1: 0.5, 3: 0.8}.get(count, 0.03)] for count in counts]
    directions = {"derogatory": 1, "noise": 0}
    return sample_of(
        outcomes, monotone=directions, special_codes={"derogatory": [-9]}, derogatory=counts, noise=noise
    )


@pytest.mark.parametrize("seed", range(12))
def test_no_move_goes_against_a_direction(seed):
    rng = random.Random(seed)
    directions = {"amount": rng.choice([1, -1, 0]), "late": rng.choice([1, -1, 0])}
    sample = awkward(seed, rng.choice([60, 600]), monotone=directions)
    card = fitted("scorecard", sample)
    effects = fitted("learned", sample).to_data()
    for at, name in ((0, "amount"), (2, "late")):
        bands = len(effects["coders"][at]["edges"]) + 1
        paths = [effects["metric"]["axis"]["score"]["effects"][at][:bands]]
        for row in strangers(sample, 20, seed):
            values = sorted([-1e9, 1e9, *(rng.uniform(0, 98) ** rng.random() for _ in range(30))])
            paths.append([risk(card, *row[:at], value, *row[at + 1 :]) for value in values])
        for path in paths:
            assert path == sorted(path, reverse=directions[name] < 0)
            assert directions[name] or len(set(path)) == 1


@pytest.mark.parametrize("name", MODELS)
def test_the_best_number_is_no_reason_even_where_a_blank_is_safer(name):
    model = fitted(name, derogatory_records())
    assert risk(model, None, 7.0) < risk(model, 0.0, 7.0)
    for noise in map(float, range(0, 50, 5)):
        assert cited(model, 0.0, noise) == []
        assert cited(model, 3.0, noise) == [0]


@pytest.mark.parametrize("name", ADDITIVE)
def test_there_is_a_reason_even_if_the_approved_are_worse(name):
    model = fitted(name, derogatory_records(), approved=[[3.0] * 10, [7.0] * 10])
    assert cited(model, 1.0, 7.0) == [0]


@pytest.mark.parametrize("name", ADDITIVE)
def test_a_feature_has_no_importance_exactly_if_it_cannot_change_a_score(name):
    sample = derogatory_records()
    model = fitted(name, sample)
    assert (list(model.importances()), list(model.features_used([0.0, 7.0]))) == ([1, 0], [0])
    assert len({risk(model, 1.0, noise) for noise in (None, -5.0, 7.0, 30.0, 1e9)}) == 1

    # Whether it is blank still counts.
    model = fitted(name, replace(sample, monotone={"derogatory": 0, "noise": 0}))
    assert list(model.importances()) == [1, 0]
    assert risk(model, None, 7.0) < risk(model, 0.0, 7.0) == risk(model, 3.0, 7.0)
    assert not any(cited(model, *row) for row in rows_of(sample)[:50])


@pytest.mark.parametrize("name", ADDITIVE)
def test_the_category_with_the_lower_bad_rate_is_no_reason(name):
    # At either rate short loans do worse, but most of them have the low rate.
    cells = [(5, "short", 900, 90), (5, "long", 100, 2), (20, "short", 100, 70), (20, "long", 900, 400)]
    rows = [(rate, term, NAMES[at < bad]) for rate, term, count, bad in cells for at in range(count)]
    random.Random(0).shuffle(rows)
    rate, term, outcomes = zip(*rows, strict=True)
    assert cited(fitted(name, sample_of(outcomes, rate=rate, term=term)), 20.0, "short") == [0]
