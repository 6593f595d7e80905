from statistics import fmean

import pytest

from app.core import forest
from app.core.forest import bagging
from app.core.id3.reasons import Reference, rises
from app.core.impacts import ranked
from tests.core.learners import columns_of
from tests.core.tree_samples import NAMES, awkward, fit, loans, risk, sample_of, strangers

SETTINGS = {"trees": 12, "min_leaf": 1, "max_leaves": 200, "shrinkage": 3, "features_per_node": 2}


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_bagged_forest_is_the_mean_of_its_trees_walked_one_by_one(grouped, seed):
    sample = awkward(seed)
    model = fit(sample, "textbook", forest, **SETTINGS, group_categories=grouped)
    model.set_reference(columns_of(sample))
    trees = [member.tree for member in model.trees]
    steps = [rises(tree, Reference(columns_of(sample))) for tree in trees]
    for row in strangers(sample, 200):
        impacts = [0.0] * 4
        for tree, rise in zip(trees, steps, strict=True):
            for index in tree.path_to(tree.ends([row])[0])[1:]:
                impacts[tree.nodes[tree.parents[index]].split.feature] += rise[index] / len(trees)
        estimate = model.estimate(row, 0)
        assert estimate.probabilities[1] == pytest.approx(fmean(risk(member, *row) for member in model.trees))
        assert dict(estimate.impacts) == pytest.approx(dict(ranked(enumerate(impacts))), abs=1e-6)
        assert model.features_used(row) == set().union(*(member.features_used(row) for member in model.trees))


def test_a_threshold_that_equals_a_special_code_still_routes_quantities():
    sample = sample_of("GBB" * 20, late=[-1, 1, 0] * 20, special_codes={"late": [0]})
    model = fit(sample, algorithm=forest)
    assert [risk(model, value) for value in (-1.0, 0.0, 1.0)] == [0, 1, 1]


def test_reasons_are_worked_out_only_from_the_probability_asked_for():
    sample = sample_of("GB" * 20, late=[0, 1] * 20)
    model = fit(sample, algorithm=forest)
    model.set_reference([[0.0]])
    assert model.estimate([1.0]).impacts == ()
    assert dict(model.estimate([1.0], reasons_from=1.0).impacts) == pytest.approx({0: 1})


def test_each_pair_of_trees_sees_every_record_once():
    model = fit(loans(500), "textbook", forest, **SETTINGS)
    sizes = [member.describe(NAMES).records for member in model.trees]
    assert {first + second for first, second in zip(sizes[::2], sizes[1::2], strict=True)} == {500}


def test_the_trees_share_out_a_large_sample(monkeypatch):
    monkeypatch.setattr(bagging, "BLOCK_RECORDS", 500)
    model = fit(loans(2000), "textbook", forest, **SETTINGS)
    assert all(200 < member.describe(NAMES).records < 300 for member in model.trees)
