"""What the tree and the forest promise alike, and what `auto` adds."""

import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest
from sklearn.metrics import roc_auc_score

from app.core import forest, id3
from app.core.id3 import distillation
from app.core.id3.tuning import loss
from app.errors import InvalidError
from tests.core.learners import columns_of, reloaded, rows_of
from tests.core.tree_samples import NAMES, awkward, fit, loans, read_sample, risk, sample_of, strangers
from tests.data import TEXTBOOK

both = pytest.mark.parametrize("algorithm", [id3, forest])
QUICK = {
    id3: {"min_leaf": 2, "max_leaves": 60, "shrinkage": 20, "guide_trees": 0},
    forest: {"min_leaf": 2, "max_leaves": 60, "shrinkage": 5, "features_per_node": 3, "trees": 15},
}


@both
def test_a_tuned_model_ranks_new_loans_and_its_params_reproduce_it(algorithm):
    sample, test, shares = loans(1000), loans(2000, seed=1), []
    model = algorithm.fit(sample, "auto", {}, shares.append)
    risks = [estimate.probabilities[1] for estimate in model.estimate_all(test.rows())]
    assert roc_auc_score(test.labels, risks) > 0.7
    assert 0 < min(risks) < max(risks) < 1
    assert fit(sample, "auto", algorithm, **model.params).to_data() == model.to_data()
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


def test_a_simple_rule_gets_a_small_tree():
    rng = random.Random(0)
    a, b = ([rng.randrange(20) for _ in range(6000)] for _ in "ab")
    outcomes = [NAMES[rng.random() < (0.8 if value > 9 else 0.1)] for value in a]
    assert fit(sample_of(outcomes, a=a, b=b), "auto").leaves == 2


@pytest.mark.parametrize("params", [{}, {"guide_trees": 0}])
@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gets_the_smallest_tree(seed, params):
    rng = random.Random(seed)
    columns = {name: [rng.random() for _ in range(600)] for name in "abcde"}
    outcomes = [NAMES[rng.random() < 0.25] for _ in range(600)]
    assert fit(sample_of(outcomes, **columns), "auto", **params).leaves == 2


def test_copies_of_a_record_do_not_vouch_for_each_other_in_tuning():
    rng = random.Random(0)
    records = [(NAMES[rng.random() < 0.3], rng.random(), rng.random()) for _ in range(150)]
    outcomes, a, b = zip(*(record for record in records for _ in range(3)), strict=True)
    assert fit(sample_of(outcomes, a=a, b=b), "auto", guide_trees=0).leaves == 2


def test_a_tree_is_distilled_unless_records_are_many_or_params_say_otherwise(monkeypatch):
    sample = loans(300)
    assert fit(sample, "auto").params["guide_trees"] == 100
    assert fit(sample, "auto", guide_trees=0).params["guide_trees"] == 0
    monkeypatch.setattr(distillation, "MAX_DISTILLED", 200)
    assert fit(sample, "auto").params["guide_trees"] == 0


def test_given_params_win_over_tuning():
    model = fit(loans(600), "auto", max_depth=2, min_leaf=40)
    assert all(len(rule.conditions) <= 2 and rule.records >= 40 for rule in model.rules(NAMES))


@both
@pytest.mark.parametrize("outcomes", ["GB", "GGGGGGB", [0, 1, 2] * 20])
def test_tuning_copes_with_next_to_nothing(algorithm, outcomes):
    size = len(outcomes)
    model = fit(sample_of(outcomes, a=range(size), b=[None] * size, c=["x"] * size), "auto", algorithm)
    assert sum(model.estimate([1.0, None, "x"]).probabilities) == pytest.approx(1)


@both
@pytest.mark.parametrize(
    "params",
    [
        {"k": 3},
        {"min_leaf": 0},
        {"min_leaf": 2.5},
        {"min_leaf": True},
        {"min_leaf": None},
        {"bands": 201},
        {"shrinkage": float("nan")},
        {"shrinkage": "1"},
        {"group_categories": 1},
        {"max_leaves": [2]},
        {"trees": 501},
    ],
)
def test_a_bad_param_is_refused_by_name(algorithm, params):
    with pytest.raises(InvalidError, match=next(iter(params))) as refusal:
        algorithm.check_params(params)
    assert refusal.value.code == "invalid_params"


@both
@pytest.mark.parametrize("preset", ["textbook", "auto"])
def test_alone_in_a_batch_and_after_storage_the_answer_is_the_same(algorithm, preset):
    sample = awkward(0)
    model = fit(sample, preset, algorithm, **QUICK[algorithm])
    model.set_reference(columns_of(sample))
    rows = [*strangers(sample), (None,) * 4]
    alone = [model.estimate(row, 0.3) for row in rows]
    assert reloaded(model).estimate_all(rows, 0.3) == alone
    assert all(sum(estimate.probabilities) == pytest.approx(1) for estimate in alone)


@both
def test_an_erased_category_is_no_longer_named_and_everyone_else_scores_as_before(algorithm):
    sample = awkward(0)
    model = fit(sample, "auto", algorithm, **QUICK[algorithm])
    model.set_reference(columns_of(sample))
    erased = model.without(["0"], {1: ["rent"]})
    rows = [row for row in strangers(sample) if row[1] != "rent"]
    assert "'rent'" in str(model.to_data())
    assert "'rent'" not in str(erased.to_data())
    assert erased.estimate_all(rows, 0) == model.estimate_all(rows, 0)


def test_the_hash_seed_does_not_matter():
    script = (
        "from tests.core.learners import columns_of\n"
        "from tests.core.tree_samples import *; from app.core import forest; sample = awkward(0, 300)\n"
        "for model in fit(sample, 'auto'), fit(sample, 'auto', forest, trees=5):\n"
        "    model.set_reference(columns_of(sample)); print(model.to_data())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_categories_of_like_risk_share_a_branch():
    model = fit(sample_of("GBGB" * 20, job=list("abcd") * 20), "auto")
    assert [rule.text for rule in model.rules(NAMES)] == [
        "If job in {a, c}, then G",
        "If job in {b, d}, then B",
    ]


@pytest.mark.parametrize(("rare", "new_is_rare"), [(4, False), (5, True)])
def test_a_new_category_is_scored_as_rare_only_among_many_rare_ones(rare, new_is_rare):
    jobs = ["clerk"] * 30 + [f"r{n}" for n in range(rare)] * 9
    model = fit(sample_of("G" * 30 + "B" * 9 * rare, job=jobs), "auto", **QUICK[id3])
    at_root = 9 * rare / len(jobs)
    assert risk(model, "r0") > at_root == risk(model, None)
    assert risk(model, "new") == (risk(model, "r0") if new_is_rare else at_root)


@pytest.mark.parametrize(
    ("algorithm", "preset", "params"),
    [(id3, "textbook", {}), (id3, "auto", {}), (id3, "auto", QUICK[id3]), (forest, "auto", QUICK[forest])],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_risk_never_moves_against_a_monotone_constraint(algorithm, preset, params, direction):
    sample = awkward(2, 400, monotone={"amount": direction, "late": 1})
    model = fit(sample, preset, algorithm, **params)
    moved = False
    for amount, home, late, town in strangers(sample, 60):
        by_amount = [risk(model, float(value), home, late, town) for value in range(0, 100, 3)][::direction]
        by_late = [risk(model, amount, home, float(value), town) for value in range(-2, 10)]
        assert (by_amount, by_late) == (sorted(by_amount), sorted(by_late))
        moved |= by_late[0] < by_late[-1]
    assert moved


def test_the_tuning_loss_is_relative_brier_less_gini():
    rng = random.Random(0)
    risks = [rng.randrange(10) / 10 for _ in range(200)]
    labels = [int(rng.random() < p) for p in risks]
    pairs, rate = list(zip(risks, labels, strict=True)), fmean(labels)
    expected = fmean((p - y) ** 2 for p, y in pairs) / rate / (1 - rate) - (
        2 * roc_auc_score(labels, risks) - 1
    )
    assert loss(((1 - p, p), y, 1) for p, y in pairs) == pytest.approx(expected)


@both
def test_reasons_name_features_whose_change_lowers_the_risk(algorithm):
    sample = loans(3000)
    model = fit(sample, "auto", algorithm, **QUICK[algorithm])
    rows = sorted(rows_of(sample), key=lambda row: risk(model, *row))
    model.set_reference(list(zip(*rows[:2000], strict=True)))
    rng, lowered, importances = random.Random(0), [], model.importances()
    for row in rows[-400:]:
        (_, before), impacts = model.estimate(row, 0)
        assert 1 <= len(impacts) <= 4
        assert list(impacts) == sorted(impacts, key=lambda pair: -pair[1])
        assert all(rise > 0 and importances[at] > 0 for at, rise in impacts)
        assert set(dict(impacts)) <= set(model.features_used(row))
        safe = rng.choice(rows[:300])
        lowered.append(
            risk(model, *[safe[at] if at in dict(impacts) else row[at] for at in range(20)]) < before
        )
    assert fmean(lowered) >= 0.9


def test_under_any_cut_off_everyone_above_the_approved_average_gets_a_reason():
    sample = loans(2000)
    model = fit(sample, "auto", **QUICK[id3])
    rows = sorted(rows_of(sample), key=lambda row: risk(model, *row))
    model.set_reference(list(zip(*rows[:5], strict=True)))
    assert all(model.estimate(row).impacts for row in rows if risk(model, *row) > risk(model, *rows[4]))


@both
@pytest.mark.parametrize("approved", [[("High", "High", "Yes"), ("Low", "High", "Yes")], []])
def test_five_applicants_are_told_what_counted_against_them(algorithm, approved):
    sample, _ = read_sample(TEXTBOOK / "five_applicants.csv", "Risk", "Poor", ignore=["Name"])
    model = fit(sample, algorithm=algorithm)
    model.set_reference([[row[at] for row in approved] for at in range(3)])
    john, mary = (model.estimate(row, 0).impacts for row in rows_of(sample)[2:4])
    assert [sample.features[impacts[0][0]].name for impacts in (john, mary)] == ["Married?", "Income"]
