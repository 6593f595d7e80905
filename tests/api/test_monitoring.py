"""Monitoring as a lender meets it, with outcomes only for the loans that were made."""

import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from app.demo import loan_book
from app.services.models import artifacts
from app.services.predictions import monitoring
from tests.harness.client import CREDIT, QUICK

YEAR = datetime.now(UTC).year + 1
RULE = {"when": "bureau_score < 700", "then": "decline", "code": "K1", "text": "The bureau score is too low."}


def lend(api, model, rows, **params):
    """Scores the rows, and reports how the approved ones ended."""
    answers = api.score_batch(model, rows, **params)
    made = [row for row, answer in zip(rows, answers, strict=True) if answer["decision"] == "approve"]
    api.report_outcomes(model, {row["loan_id"]: row["status"] for row in made})
    return answers


def monitor(api, model, **params):
    return api.read(f"/v1/models/{model}/monitoring", **params)


def ringing(figures):
    return {(alarm["measure"], alarm["feature"]) for alarm in figures["alarms"]}


def weaker(count, seed):
    return [row | {"bureau_score": row["bureau_score"] - 50} for row in loan_book.loans(count, seed)]


@pytest.fixture
def scorecard(api, loans):
    return api.train(loans, **CREDIT, algorithm="scorecard")["model"]


@pytest.mark.parametrize("is_format_1", [False, True])
def test_approved_loans_are_compared_with_their_like(api, scorecard, monkeypatch, is_format_1):
    if is_format_1:
        load = artifacts.load_profile
        monkeypatch.setattr(artifacts, "load_profile", lambda *args: replace(load(*args), held_out=()))
    lend(api, scorecard, list(loan_book.loans(4000, seed=1)))
    figures = monitor(api, scorecard)
    outcomes = figures["outcomes"]
    assert max(outcomes["auc"], outcomes["expected_auc"]) < outcomes["validation_auc"] - 0.06
    assert (outcomes["auc_status"], outcomes["bad_rate_status"]) == ("as_expected", "as_expected")
    assert figures["alarms"] == []


@pytest.mark.both_databases
def test_a_fall_in_approvals_is_judged_by_the_policy_that_decided(api, model):
    api.promote(model, 1, policy={"approve_below": 0.01, "decline_above": 0.02})
    api.promote(model, 1, policy={"approve_below": 0.15, "decline_above": 0.2})
    api.score_batch(model, weaker(600, 1))
    figures = monitor(api, model)
    assert (figures["approval_status"], ("approval", None) in ringing(figures)) == ("lower", True)


def test_a_rules_declines_are_no_drift(api, scorecard):
    api.promote(scorecard, 1, policy={"rules": [RULE]})
    answers = lend(api, scorecard, list(loan_book.loans(3000, seed=1)))
    figures = monitor(api, scorecard)
    stopped = [
        each["decision"] != "approve" and each["probability_bad"] < each["policy"]["approve_below"]
        for each in answers
    ]
    assert figures["stopped_by_rules_rate"] == sum(stopped) / 3000 > 0.1
    assert figures["expected_approval_rate"] == pytest.approx(figures["approval_rate"], abs=0.03)
    assert (figures["approval_status"], figures["alarms"]) == ("as_expected", [])


def test_approvals_lost_to_a_wrong_unit_are_drift(api, model):
    api.score_batch(
        model, [row | {"bureau_score": row["bureau_score"] * 100} for row in loan_book.loans(300, 1)]
    )
    assert {("approval", None), ("unseen", "bureau_score")} <= ringing(monitor(api, model))


def test_a_feature_that_need_not_be_sent_is_not_missed(api, model):
    version = api.read(f"/v1/models/{model}/versions/1")
    assert set(version["required_fields"]) < set(version["features"])
    rows = loan_book.applicants(400)
    api.score_batch(model, [{name: row[name] for name in version["required_fields"]} for row in rows])
    assert monitor(api, model)["alarms"] == []


@pytest.mark.both_databases
def test_the_latest_period_with_enough_data_leads(start, calendar):
    api = start().api
    api.train_on_loans(1500, model="risk")
    for month, rows in enumerate([list(loan_book.loans(3000, 1)), weaker(300, 2), weaker(5, 3)], 1):
        calendar.go_to(datetime(YEAR, month, 15, tzinfo=UTC))
        (lend if month == 1 else type(api).score_batch)(api, "risk", rows)
    figures = monitor(api, "risk")
    latest = figures["latest"]
    assert figures["feature_psi"]["bureau_score"] < 0.1 < latest["feature_psi"]["bureau_score"]
    assert ("feature", "bureau_score") in ringing(figures)
    assert (latest["first_month"], latest["predictions"]) == (f"{YEAR}-02", 305)
    assert (latest["outcomes_last_month"], latest["outcomes"]) == (
        f"{YEAR}-01",
        figures["months"][0]["outcomes"],
    )


def test_early_defaults_in_a_young_month_are_no_alarm_but_its_decay_is(start, calendar):
    api, rng = start().api, random.Random(0)
    api.train_on_loans(3000, model="risk", algorithm="scorecard")
    calendar.go_to(datetime(YEAR, 1, 15, tzinfo=UTC))
    lend(api, "risk", list(loan_book.loans(2000, 1)))
    calendar.go_to(datetime(YEAR, 2, 15, tzinfo=UTC))
    answers = api.score_batch("risk", rows := list(loan_book.loans(3000, 2)))
    made = [row for row, answer in zip(rows, answers, strict=True) if answer["decision"] == "approve"]
    early = [row for row in made if rng.random() < (0.8 if row["status"] == "default" else 0.1)]
    api.report_outcomes("risk", {row["loan_id"]: row["status"] for row in early})
    figures = monitor(api, "risk")
    young = figures["months"][1]["outcomes"]
    assert young["actual_bad_rate"] > 3 * young["expected_bad_rate"]
    assert (young["still_open"], young["bad_rate_status"]) == (len(made) - len(early), "too_little_data")
    assert (figures["alarms"], figures["latest"]["outcomes_last_month"]) == ([], f"{YEAR}-01")

    api.report_outcomes(
        "risk", {row["loan_id"]: "default" if rng.random() < 0.2 else "repaid" for row in made}
    )
    assert ringing(monitor(api, "risk")) == {("auc", None), ("bad_rate", None)}


@pytest.mark.both_databases
def test_a_shadow_is_monitored_only_by_its_name(api, model):
    api.promote(model, 1, "trial", shadow=True, policy={"approve_below": 0, "decline_above": 0})
    api.score_batch(model, list(loan_book.loans(200, 1)))
    api.score_batch(model, list(loan_book.loans(300, 1)), alias="trial")
    for params in ({}, {"version": 1}, {"alias": "champion"}):
        figures = monitor(api, model, **params)
        assert (figures["predictions"], figures["approval_rate"] > 0.3) == (200, True)
    trial = monitor(api, model, alias="trial")
    assert [trial[field] for field in ("alias", "predictions", "approval_rate")] == ["trial", 300, 0]


@pytest.mark.both_databases
def test_reviews_are_counted_each_way_with_how_the_loans_ended(api, model):
    api.promote(model, 1, policy={"approve_below": 0.1, "decline_above": 0.25})
    answers = api.score_batch(model, list(loan_book.loans(200, 1)))
    approved, referred, declined = (
        [each for each in answers if each["decision"] == decision]
        for decision in ("approve", "refer", "decline")
    )

    def review(answer, decision, **more):
        body = {"decision": decision, "note": "Seen.", "reasons": ["No."] * (decision == "decline"), **more}
        return api.ok("POST", f"/v1/predictions/{answer['id']}/reviews", json=body)

    for answer in (*referred[:3], *declined[:2]):
        review(answer, "approve")
    review(referred[3], "decline", supersedes=review(referred[3], "approve")["id"])
    review(approved[0], "decline")
    ended = {referred[0]["application_id"]: "repaid", referred[1]["application_id"]: "default"}
    api.report_outcomes(model, ended | {declined[0]["application_id"]: "default"})
    reviews = monitor(api, model)["reviews"]
    assert (reviews.pop("waiting"), reviews.pop("reviewed")) == (len(referred) - 4, 7)
    assert {
        kind: [each[field] for field in ("count", "share", "bad_rate")] for kind, each in reviews.items()
    } == {
        "referrals_approved": [3, 3 / len(referred), 0.5],
        "referrals_declined": [1, 1 / len(referred), None],
        "overridden_to_approve": [2, 2 / len(declined), 1],
        "overridden_to_decline": [1, 1 / len(approved), None],
    }


@pytest.mark.both_databases
def test_a_version_trained_on_approved_loans_is_compared_with_all_applicants(api, scorecard):
    lend(api, scorecard, rows := list(loan_book.loans(2500, 1)))
    api.ok("POST", f"/v1/models/{scorecard}/datasets", json={"name": scorecard})
    api.promote(scorecard, api.train(scorecard, scorecard, **QUICK)["version"])
    api.score_batch(scorecard, list(loan_book.loans(1000, 2)))
    figures = monitor(api, scorecard)
    assert (figures["baseline"], figures["alarms"]) == ("logged_applicants", [])
    api.ok("DELETE", f"/v1/models/{scorecard}/applications/{rows[0]['loan_id']}")
    assert monitor(api, scorecard)["feature_psi"] == figures["feature_psi"], "the baseline is stored"
    api.score_batch(scorecard, weaker(1000, 2))
    assert ("feature", "bureau_score") in ringing(monitor(api, scorecard))


@pytest.mark.both_databases
def test_reading_the_log_in_slices_changes_nothing(api, model, monkeypatch):
    for _ in range(3):
        lend(api, model, list(loan_book.loans(20, 1)))
        api.score_batch(model, loan_book.applicants(9))
    whole = monitor(api, model)
    monkeypatch.setattr(monitoring, "_ROWS_PER_READ", 7)
    monkeypatch.setattr(monitoring, "_ROWS_PER_CHUNK", 2)
    assert (monitor(api, model), whole["predictions"]) == (whole, 47)
