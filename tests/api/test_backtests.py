"""Backtests and comparisons that do not flatter a version."""

import pytest
from sklearn.metrics import roc_auc_score

from app.demo import loan_book
from app.services.predictions.comparison import compare_versions
from tests.harness.client import CREDIT, QUICK, refusal

RULES = [
    {"when": "bureau_score < 680", "then": "decline", "code": "K1", "text": "The bureau score is too low."},
    {"when": "enquiries > 2", "then": "refer", "code": "score", "text": "There are many enquiries."},
    {"when": "amount < 0", "then": "decline", "code": "K3", "text": "The amount is wrong."},
]


def run_to_the_end(api, model, rows):
    answers = api.score_batch(model, rows, id_column="loan_id")
    api.report_outcomes(model, {row["loan_id"]: row["status"] for row in rows})
    return answers


def backtest(api, model, **request):
    return api.ok("POST", f"/v1/models/{model}/backtests", json=request)


def numbered(rows):
    return [row | {"loan_id": number} for number, row in enumerate(rows, 1)]


@pytest.mark.both_databases
@pytest.mark.parametrize("include_original", [True, False])
def test_a_challenger_is_judged_only_on_loans_that_it_has_not_seen(api, model, include_original):
    run_to_the_end(api, model, list(loan_book.loans(300, 1)))
    api.ok("POST", f"/v1/models/{model}/datasets", json={"name": model, "include_original": include_original})
    api.train(model, model, **QUICK)
    blind = backtest(api, model, version=2)
    assert (blind["seen_in_training"], blind["challenger"]["auc"], blind["kept"]["bad_rate"]) == (
        300,
        None,
        None,
    )
    assert blind["comparison"]["verdict"] == "too_little_data"

    then = run_to_the_end(api, model, rows := list(loan_book.loans(400, 2)))
    now = api.score_batch(model, rows, version=2, dry_run=True)
    is_bad = [row["status"] == "default" for row in rows]
    logged, challenger = (
        roc_auc_score(is_bad, [each["probability_bad"] for each in side]) for side in (then, now)
    )
    result = backtest(api, model, version=2)
    comparison = result["comparison"]
    assert (result["applications"], result["seen_in_training"], comparison["loans"]) == (700, 300, 400)
    assert [
        result["logged"]["auc"],
        result["challenger"]["auc"],
        comparison["auc_difference"],
    ] == pytest.approx([logged, challenger, challenger - logged], abs=1e-4)
    assert comparison["interval"]["low"] < comparison["auc_difference"] < comparison["interval"]["high"]
    assert "flatters any challenger" in result["notes"][0]


@pytest.mark.both_databases
@pytest.mark.parametrize("id_column", [{"id_column": "loan_id"}, {}], ids=["named", "recognised"])
@pytest.mark.parametrize("with_ids", [list, numbered])
def test_loans_from_an_uploaded_file_are_seen_on_either_side(api, loans, id_column, with_ids):
    rows = with_ids(loan_book.loans(300, 1))
    history = [row | {"status": "current"} if at < 20 else row for at, row in enumerate(rows[:200])]
    model = api.train(api.upload(history, **id_column), **QUICK, good_labels=["repaid"])["model"]
    api.train(loans, model, **QUICK)
    run_to_the_end(api, model, rows)
    result = backtest(api, model, version=2)
    assert (result["seen_in_training"], result["comparison"]["loans"]) == (180, 120)
    outcomes = api.read(f"/v1/models/{model}/monitoring")["outcomes"]
    assert (outcomes["seen_in_training"], outcomes["count"]) == (180, 120)


@pytest.mark.parametrize("id_column", [{"id_column": "loan_id"}, {}], ids=["named", "recognised"])
def test_other_people_under_the_same_row_numbers_are_not_seen(api, id_column):
    model = api.train(api.upload(numbered(loan_book.loans(200)), **id_column), **QUICK)["model"]
    run_to_the_end(api, model, numbered(loan_book.loans(100, 1)))
    result = backtest(api, model)
    assert (result["seen_in_training"], result["comparison"]["loans"]) == (0, 100)


def test_each_rule_says_whom_it_caught(api, model):
    answers = run_to_the_end(api, model, rows := list(loan_book.loans(300, 1)))
    result = backtest(api, model, policy={"rules": RULES, "approve_below": 0, "decline_above": 0})
    conditions = [lambda row: row["bureau_score"] < 680, lambda row: row["enquiries"] > 2, lambda row: False]
    for rule, holds, found in zip(RULES, conditions, result["rules"], strict=True):
        caught = [(row, answer) for row, answer in zip(rows, answers, strict=True) if holds(row)]
        assert [found[field] for field in ("code", "count", "bad", "approved_then")] == [
            rule["code"],
            len(caught),
            sum(row["status"] == "default" for row, _ in caught),
            sum(answer["decision"] == "approve" for _, answer in caught),
        ]


@pytest.mark.both_databases
def test_a_shadows_answers_are_backtested_only_by_its_name(api, model):
    api.promote(model, 1, "trial", shadow=True, policy={"approve_below": 0, "decline_above": 0})
    api.score_batch(model, list(loan_book.loans(50, 1)))
    api.score_batch(model, list(loan_book.loans(80, 1)), alias="trial")
    assert backtest(api, model)["applications"] == 50
    trial = backtest(api, model, alias="trial")
    assert (trial["applications"], trial["logged"]["approval_rate"], trial["swap_in"]["count"]) == (80, 0, 0)
    refusal(api.post(f"/v1/models/{model}/backtests", json={"alias": "trail"}), 404, "alias_not_found")


def test_versions_are_ranked_only_against_those_on_the_same_records(server, api, loans, model):
    api.train(loans, model, **CREDIT, algorithm="scorecard")
    api.train(loans, model, **CREDIT, algorithm="scorecard", ignore=["term"])
    api.train(loans, model, **QUICK, features=["open_accounts", "term"])
    api.train(loans, model, **QUICK | {"target": "guarantor", "bad_labels": ["yes"]}, ignore=["status"])
    api.train_on_loans(200, model=model)
    standings = compare_versions(server.store, model)
    (best,) = [each for each in standings if each.is_best]
    assert (best.value, best.more_than_chance) == (max(each.value for each in standings[:4]), False)
    weak = standings[3]
    assert (weak.compared_with, weak.best_version, weak.more_than_chance) == ([1, 2, 3], best.version, True)
    assert weak.difference == weak.value - best.value
    assert [(each.target, each.compared_with, each.more_than_chance) for each in standings[4:]] == [
        ("guarantor", [], None),
        ("status", [], None),
    ]
