import random
from bisect import bisect_left
from statistics import fmean

import pytest
from sklearn.metrics import roc_auc_score

from app.core import bit_sliced, forest
from app.core.bits import everyone, members
from app.core.forest import boosting
from app.core.id3.boosting import CAUTIOUS_TREES, UNIT
from app.core.logistic import logistic
from tests.core.tree_samples import NAMES, awkward, fit, loans, risk, sample_of, strangers


def risks(model, sample):
    return [estimate.probabilities[1] for estimate in model.estimate_all(sample.rows())]


def chessboard(size, seed):
    """No feature says anything alone."""
    rng = random.Random(seed)
    a, b, noise = ([rng.randrange(12) for _ in range(size)] for _ in range(3))
    outcomes = [NAMES[rng.random() < (0.1, 0.9)[(x // 3 + y // 3) % 2]] for x, y in zip(a, b, strict=True)]
    return sample_of(outcomes, a=a, b=b, noise=noise)


@pytest.mark.parametrize("params", [{}, {"group_categories": False, "bands": None, "shrinkage": 0}])
def test_the_log_odds_are_the_effects_plus_the_steps_of_the_trees_walked_one_by_one(params):
    sample = awkward(0)
    model = fit(sample, "auto", forest, trees=110, **params)

    def effect(row, position, known, edges, results):
        value = row[position]
        return known[value] if value in known else results[bisect_left(edges, value) if edges else 0]

    for row in strangers(sample, 100):
        steps = [tree.nodes[tree.ends([row])[0]].step for tree in model.trees]
        total = model.base + sum(effect(row, *one) for one in model.effects) + sum(steps)
        assert risk(model, *row) == logistic(total / UNIT)


def test_bold_trees_are_added_where_features_interact_and_not_on_noise():
    model, test = fit(chessboard(1500, 0), "auto", forest), chessboard(1000, 1)
    assert model.params["trees"] > CAUTIOUS_TREES
    assert roc_auc_score(test.labels, risks(model, test)) > 0.87
    rng = random.Random(0)
    noise = sample_of(rng.choices(NAMES, k=1500), a=[rng.random() for _ in range(1500)])
    assert fit(noise, "auto", forest).params["trees"] == CAUTIOUS_TREES


@pytest.mark.parametrize("trees", [1, 30])
def test_any_number_of_trees_gives_the_right_mean_risk(trees):
    sample = loans(1500)
    assert fmean(risks(fit(sample, "auto", forest, trees=trees), sample)) == pytest.approx(
        fmean(sample.labels), abs=0.015
    )


def test_more_categories_than_fit_a_byte_keep_the_commonest():
    towns = [f"t{number}" for number in range(300)] * 10 + ["big"] * 500
    model = fit(sample_of("GGB" * 1000 + "B" * 500, town=towns), "auto", forest, trees=3)
    assert risk(model, "big") > 0.9 > risk(model, "t7") == risk(model, "never seen")


def test_a_large_sample_is_learnt_from_its_first_records(monkeypatch):
    sample = loans(400)
    part = fit(sample.take(range(200)), "auto", forest, trees=3)
    monkeypatch.setattr(boosting, "MAX_RECORDS", 200)
    assert fit(sample, "auto", forest, trees=3).to_data() == part.to_data()


def test_bit_sliced_sums_are_the_ordinary_ones():
    rng = random.Random(0)
    first, second = ([rng.randrange(-9000, 9000) for _ in range(203)] for _ in "12")
    groups = [(number, 1 << at) for at, number in enumerate(second)]
    total = bit_sliced.add(bit_sliced.from_numbers(first), bit_sliced.from_groups(groups))
    found = {
        at: number for number, some in bit_sliced.to_groups(total, everyone(203)) for at in members(some)
    }
    assert found == {at: one + other for at, (one, other) in enumerate(zip(first, second, strict=True))}
    assert set(members(bit_sliced.negative(total))) == {at for at, number in found.items() if number < 0}
