"""Trees and forests keep every direction, and give no reason that is backwards, for any applicant."""

import random
from dataclasses import replace
from functools import cache

import pytest

from app.core import forest, id3
from app.core.id3 import smoothing
from tests.core.learners import rows_of
from tests.core.tree_samples import NAMES, fit, risk, sample_of, strangers

NUMBERS = [float(number) for number in (-1e9, -1, *range(13), 1e9)]
CODES = [-9.0, 99.0]
OVERGROWN = {"min_leaf": 1, "max_leaves": 120, "shrinkage": 0, "chance_penalty": 0}
MODELS = {
    "tuned tree": (id3, {}),
    "overgrown tree": (id3, {**OVERGROWN, "guide_trees": 0}),
    "tree on every number": (id3, {**OVERGROWN, "guide_trees": 0, "bands": None, "group_categories": False}),
    "forest": (forest, {"trees": 115}),
}
models = pytest.mark.parametrize("name", MODELS)
seeds = pytest.mark.parametrize("seed", range(3))


def unruly(seed, size=400):
    """Risks that ignore the directions, with blanks and codes too scarce to reach every node."""
    rng = random.Random(seed)
    values = [None, *CODES, *list(range(12)) * 3]
    columns = {name: rng.choices(values, k=size) for name in "abcde"}
    columns["job"] = rng.choices([None, *"wxyz" * 6], k=size)
    effects = {(name, value): rng.uniform(-0.15, 0.15) for name in columns for value in [*values, *"wxyz"]}
    outcomes = []
    for row in zip(*columns.values(), strict=True):
        trend = (min(row[0] or 0, 12) - min(row[1] or 0, 12)) / 30
        outcomes.append(
            NAMES[rng.random() < 0.4 + trend + sum(map(effects.get, zip(columns, row, strict=True)))]
        )
    monotone = {"a": 1, "b": -1, "c": rng.choice([1, -1]), "d": 0}
    return sample_of(outcomes, monotone=monotone, special_codes=dict.fromkeys("abcde", CODES), **columns)


@cache
def fitted(name, seed):
    """The reference is the safest fiftieth, as under cut-offs that decline nearly everybody."""
    sample, (algorithm, params) = unruly(seed), MODELS[name]
    model = fit(sample, "auto", algorithm, **params)
    safest = sorted(rows_of(sample), key=lambda row: risk(model, *row))[: 8 if seed else 250]
    model.set_reference(list(zip(*safest, strict=True)))
    return sample, model


def swept(model, row, at, values):
    return [risk(model, *row[:at], value, *row[at + 1 :]) for value in values]


def assert_directions_hold(sample, model):
    for row in strangers(sample, 150):
        for at, direction in enumerate(sample.monotone.values()):
            risks = swept(model, row, at, NUMBERS[:: direction or 1])
            assert risks == (sorted(risks) if direction else risks[:1] * len(risks))


@models
@seeds
def test_no_move_goes_against_a_direction(name, seed):
    assert_directions_hold(*fitted(name, seed))


def test_directions_hold_in_a_tree_too_large_to_project(monkeypatch):
    monkeypatch.setattr(smoothing, "MAX_PROJECTED_NODES", 10)
    sample = unruly(3)
    assert_directions_hold(sample, fit(sample, "auto", **OVERGROWN, guide_trees=0))


@models
@seeds
def test_a_number_is_a_reason_only_on_its_risky_side(name, seed):
    sample, model = fitted(name, seed)
    for row in strangers(sample, 150):
        for at, direction in enumerate(sample.monotone.values()):
            safest = NUMBERS[:: direction or 1][0]
            assert at not in dict(model.estimate((*row[:at], safest, *row[at + 1 :]), 0).impacts)


@models
@seeds
def test_whoever_could_score_better_with_another_number_gets_a_reason(name, seed):
    sample, model = fitted(name, seed)
    for row in strangers(sample, 150):
        (_, own), impacts = model.estimate(row, 0)
        ordinary = [at for at in range(3) if row[at] not in (None, *CODES)]
        assert impacts or all(min(swept(model, row, at, NUMBERS)) >= own for at in ordinary)


@pytest.mark.parametrize("algorithm", [id3, forest])
def test_a_clean_record_is_no_reason_even_where_a_blank_scores_better(algorithm):
    derogatory = [None] * 100 + [0] * 100 + [2] * 100
    sample = sample_of("G" * 100 + "GB" * 50 + "B" * 100, derogatory=derogatory, monotone={"derogatory": 1})
    model = fit(sample, "auto", algorithm)
    model.set_reference([[None] * 100])
    assert [bool(model.estimate([value], 0).impacts) for value in (None, 0.0, 2.0)] == [False, False, True]


def test_a_number_is_a_reason_though_a_safer_one_was_never_seen_with_this_grade():
    grades = list("ABCD" * 100)
    rates = [{"A": 5, "B": 5, "C": 20, "D": 20}[grade] for grade in grades]
    rng = random.Random(0)
    outcomes = [NAMES[rng.random() < {"A": 0, "B": 0.2, "C": 0.7, "D": 1}[grade]] for grade in grades]
    model = fit(
        sample_of(outcomes, apr=rates, grade=grades, monotone={"apr": 1}), "auto", **OVERGROWN, guide_trees=0
    )
    model.set_reference([[5.0], ["A"]])
    assert list(dict(model.estimate([20.0, "D"]).impacts)) == [0, 1]


@pytest.mark.parametrize("algorithm", [id3, forest])
def test_a_category_that_is_safer_than_average_is_a_reason_only_for_want_of_another(algorithm):
    groups = [(0, "clerk", 200, 0), (1, "clerk", 160, 240), (0, "doctor", 320, 80), (1, "doctor", 5, 95)]
    rows = [(NAMES[at >= good], late, job) for late, job, good, bad in groups for at in range(good + bad)]
    random.Random(0).shuffle(rows)
    outcomes, late, job = zip(*rows, strict=True)
    model = fit(sample_of(outcomes, job=job, late=late, monotone={"late": 1}), "auto", algorithm)
    model.set_reference([["clerk"], [0.0]])
    assert [list(dict(model.estimate(["doctor", late], 0).impacts)) for late in (0.0, 1.0)] == [[0], [1]]


@pytest.mark.parametrize("algorithm", [id3, forest])
def test_importance_is_zero_exactly_for_a_feature_that_moves_no_score(algorithm):
    rng = random.Random(0)
    a, b, c = ([rng.randrange(10) for _ in range(600)] for _ in "abc")
    outcomes = [NAMES[rng.random() < (x + y + z) / 30] for x, y, z in zip(a, b, c, strict=True)]
    sample = sample_of(outcomes, a=a, b=b, c=c, constant=["x"] * 600)
    model = fit(replace(sample, monotone={"a": 1, "b": 0}), "auto", algorithm)
    assert [share > 0 for share in model.importances()] == [True, False, True, False]
