"""Known faults of particular algorithms, checked through `train`."""

from itertools import pairwise, permutations

import pytest

from app.core.evaluation import most_probable
from tests.core.training_runs import refusal, risk, risks, trained, warned
from tests.core.training_tables import loans, rows_of, table, textbook


def test_a_value_that_never_reached_a_node_gets_that_nodes_counts():
    model = trained(table(home=["rent"] * 2 + ["own"] * 3, status=list("BBGGG")))
    assert risk(model, home="boat") == pytest.approx(2 / 5)


def test_blanks_are_scored_where_training_put_them():
    records = table(income=[10, None, None, 90], status=list("BBBG"))
    assert risks(trained(records), records) == [1, 1, 1, 0]


def test_textbook_id3_learns_xor_beside_a_constant():
    records = table(a=list("xxyy"), b=list("xyxy"), same=list("cccc"), status=list("GBBG"))
    assert risks(trained(records), records) == [0, 1, 1, 0]


def test_equal_rows_with_opposite_outcomes_end_in_a_mixed_leaf():
    assert risk(trained(table(home=["own"] * 4, status=list("GBGB"))), home="own") == 0.5


def test_a_very_deep_tree_trains():
    records = table(income=[step / 2 for step in range(1100)], status=list("GB") * 550)
    assert risks(trained(records, preset="textbook"), records) == [0, 1] * 550


def test_a_threshold_separates_neighbouring_floats():
    records = table(ratio=[0.3, 0.30000000000000004] * 2, status=list("GBGB"))
    assert risks(trained(records), records) == [0, 1, 0, 1]


def test_all_equal_rows_vote():
    assert risk(trained(table(home=["own"] * 10, status=list("GGGGGBBBBB")), "knn"), home="own") == 0.5


@pytest.mark.parametrize(("good", "bad"), ["ab", "ba"])
def test_a_tied_vote_has_no_label_and_is_referred(good, bad):
    records = table(home=["own", "own", "rent"], status=[good, bad, bad])
    model = trained(records, "knn", bad_labels=[bad], params={"k": 2})
    probabilities = model.learner.estimate(["own"]).probabilities
    assert most_probable(probabilities) is None
    assert model.suggested_policy.decide(probabilities[1]) == "refer"


def test_five_applicants_get_the_published_decisions_in_all_120_orders():
    records = textbook("five_applicants")
    for order in permutations(range(5)):
        model = trained(rows_of(records, order), "knn", target="Risk", bad_labels=["Poor"])
        decisions = map(model.suggested_policy.decide, risks(model, records))
        assert list(decisions) == ["approve", "refer", "refer", "decline", "decline"]


def test_k_above_the_row_count_is_refused():
    assert "k is 61" in refusal(loans(60), "knn", params={"k": 61}).detail


def test_a_k_that_only_the_whole_sample_can_serve_trains_unvalidated_and_says_so():
    model = trained(loans(60), "knn", params={"k": 55})
    assert model.validation is None
    assert "not_validated" in warned(model)


@pytest.mark.parametrize("algorithm", ["id3", "forest"])
def test_more_income_never_raises_the_risk_when_that_is_asked(algorithm):
    model = trained(loans(), algorithm, monotone={"Income": "decreasing"})
    for debt in (10.0, 30.0, 50.0):
        applicant = {"debt": debt, "home": "rent", "savings": None}
        curve = [risk(model, income=float(income), **applicant) for income in range(10_000, 90_000, 2000)]
        assert all(poorer >= richer for poorer, richer in pairwise(curve))
