"""Rules, grades and wording, and the changes that put them into service."""

import csv
import io

import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import CREDIT, QUICK, refusal

UNDER_AGE = {"when": "age < 18", "then": "decline", "code": "K1", "text": "You must be 18 or over."}
LARGE = {"when": "amount > 15000", "then": "refer", "code": "R1", "text": "Large loans are checked by hand."}
EVERYONE, NOBODY = {"approve_below": 1, "decline_above": 1}, {"approve_below": 0, "decline_above": 0}
ADULT = EXAMPLE_APPLICANT | {"age": 40, "amount": 9000}


def champion(model):
    return f"/v1/models/{model}/aliases/champion"


def told(answer):
    return (
        answer["decision"],
        answer["decided_by"],
        [each["code"] for each in answer["reasons"] if not each["feature"]],
    )


@pytest.mark.parametrize(
    ("cutoffs", "change", "expected"),
    [
        (EVERYONE, {}, ("approve", "score", [])),
        (EVERYONE, {"age": 12}, ("decline", "rule", ["K1"])),
        (EVERYONE, {"amount": 18000}, ("refer", "rule", ["R1"])),
        (EVERYONE, {"age": 12, "amount": 18000}, ("decline", "rule", ["K1", "R1"])),
        (EVERYONE, {"age": None}, ("refer", "warning", [])),
        (NOBODY, {"amount": 18000}, ("decline", "score", ["R1"])),
        (NOBODY, {"age": None}, ("decline", "score", [])),
        (NOBODY, {"age": 12}, ("decline", "rule", ["K1"])),
    ],
)
def test_a_decline_beats_a_referral_and_a_blank_stops_an_approval(api, model, cutoffs, change, expected):
    api.promote(model, 1, policy=cutoffs | {"rules": [LARGE, UNDER_AGE]})
    answer = api.score(model, ADULT | change)
    assert told(answer) == expected
    assert [each["code"] for each in answer["reasons"][: len(expected[2])]] == expected[2]
    unjudged = [each["feature"] for each in answer["warnings"] if each["code"] == "rule_not_judged"]
    assert unjudged == ["age"] * (change.get("age", 0) is None)


def test_a_rules_own_field_joins_the_schema_and_must_be_sent_and_readable(api, model):
    bankrupt = {"when": '"Is Bankrupt"', "then": "decline", "code": "K2", "text": "A bankruptcy."}
    api.promote(model, 1, policy=EVERYONE | {"rules": [UNDER_AGE, bankrupt]})
    schema = api.read(f"/v1/models/{model}/schema")
    assert {"age", "Is Bankrupt"} <= set(schema["required"])
    assert schema["properties"]["age"]["type"] == ["number", "null"]
    assert told(api.score(model, ADULT | {"is bankrupt": "Yes"})) == ("decline", "rule", ["K2"])
    assert api.score(model, ADULT | {"Is Bankrupt": False})["warnings"] == []
    for wrong in ({}, {"Is Bankrupt": "perhaps"}, {"Is Bankrupt": False, "age": "young"}):
        refusal(api.try_score(model, ADULT | wrong), 422, "invalid_applicant")


def test_a_rule_on_a_field_that_callers_do_not_send_needs_force(api, model):
    api.score(model, EXAMPLE_APPLICANT)
    change = {"version": 1, "policy": {"rules": [UNDER_AGE]}}
    assert "`age`" in refusal(api.put(champion(model), json=change), 409, "features_not_sent")["detail"]
    api.ok("PUT", champion(model), json=change | {"force": True})


@pytest.mark.parametrize(
    "when", ["age <", "income > 'high'", "income + 1", "(SELECT 1) = 1", "1+" * 5000 + "1 > 0"]
)
def test_a_wrong_rule_is_refused_by_its_place(api, model, when):
    policy = {"rules": [LARGE, UNDER_AGE | {"when": when}]}
    problem = refusal(api.put(champion(model), json={"version": 1, "policy": policy}), 422, "invalid_policy")
    assert [each["pointer"] for each in problem["errors"]] == ["/policy/rules/1/when"]


@pytest.mark.parametrize(
    "policy",
    [
        {"rules": [LARGE, LARGE]},
        {"grades": [{"grade": "A", "below": 0.1}, {"grade": "B", "below": 0.1}]},
        {"adjustable": ["home"]},
        {"adjustable": ["amonut"]},
    ],
)
def test_a_senseless_policy_is_refused(api, model, policy):
    refusal(api.put(champion(model), json={"version": 1, "policy": policy}), 422, "invalid_policy")


def test_each_answer_has_its_grade_and_unless_declined_the_terms(api, model):
    grades = [
        {"grade": "B", "below": 0.3, "terms": {"rate": 11.5}},
        {"grade": "A", "below": 0.1, "terms": {"limit": 30000}},
    ]
    api.promote(model, 1, policy={"approve_below": 0.15, "decline_above": 0.2, "grades": grades})
    answers = api.score_batch(model, applicants := loan_book.applicants(150))
    for each in answers:
        grade = next((grade for grade in grades[::-1] if each["probability_bad"] < grade["below"]), {})
        terms = None if each["decision"] == "decline" else grade["terms"]
        assert (each["grade"], each["terms"]) == (grade.get("grade"), terms)
    assert {each["grade"] for each in answers} == {"A", "B", None}
    table = api.post(f"/v1/models/{model}/predictions/batch", json=applicants, headers={"Accept": "text/csv"})
    assert {(row["grade"], row["terms"]) for row in csv.DictReader(io.StringIO(table.text))} >= {
        ("A", '{"limit":30000}')
    }


@pytest.mark.both_databases
def test_a_patch_changes_only_what_it_names_and_the_history_keeps_its_note(api, model):
    wording = {"code": "I1", "text": "Your income is low."}
    first = api.promote(
        model, 1, policy={"rules": [LARGE], "reasons": {"income": wording}, "points": {"base_score": 500}}
    )
    patch = {"decline_above": 0.9, "reasons": {"AMOUNT": wording}, "points": {"points_to_double": 40}}
    patched = api.ok("PATCH", champion(model), json={"policy": patch, "note": "Agreed by the committee."})[
        "policy"
    ]
    assert patched == first["policy"] | {
        "decline_above": 0.9,
        "reasons": {"income": wording, "amount": wording},
        "points": {"base_score": 500, "base_odds": 50, "points_to_double": 40},
    }
    assert api.everything(f"/v1/models/{model}/history")[-1]["note"] == "Agreed by the committee."
    assert api.promote(model, 1, policy=patched)["policy"] == patched
    undone = {"decline_above": None, "reasons": {"amount": None}, "points": {"points_to_double": 20}}
    assert api.ok("PATCH", champion(model), json={"policy": undone})["policy"] == first["policy"]
    assert api.ok("POST", f"{champion(model)}/rollback", json={"from_version": 1})["policy"] == patched
    refusal(api.patch(f"/v1/models/{model}/aliases/absent", json={}), 404, "alias_not_found")


def test_rules_outlast_a_promotion_and_are_not_dropped_by_accident(api, loans, model):
    api.promote(model, 1, policy={"rules": [LARGE]})
    assert api.promote(model, api.train(loans, model, **QUICK)["version"])["policy"]["rules"] == [LARGE]
    refusal(api.put(champion(model), json={"version": 2, "policy": EVERYONE}), 409, "rules_dropped")
    assert api.promote(model, 2, policy=EVERYONE, force=True)["policy"]["rules"] == []


def test_a_derived_field_is_computed_from_what_is_sent(api, loans):
    request = {**CREDIT, "algorithm": "scorecard", "derived": {"share": "amount / income"}}
    model = api.train(loans, **request, features=["share", "bureau_score"])["model"]
    assert api.read(f"/v1/models/{model}/schema")["required"] == ["amount", "income", "bureau_score"]
    low, high = (
        api.score(model, {"amount": each, "income": 40000, "bureau_score": 620}) for each in (4000, 19000)
    )
    assert low["probability_bad"] < high["probability_bad"]
    assert ("share", 0.475) in [(each["feature"], each["value"]) for each in high["reasons"]]
    assert api.score(model, {"amount": 4000, "income": 0, "bureau_score": 800})["decision"] != "approve"


@pytest.fixture(scope="module")
def with_blanks(api):
    """Those with a blank or a special code do worst, and then those with a high ratio."""
    rows = [
        {"ratio": ratio, "status": "bad" if at % 10 < risk else "good"}
        for ratio, risk in ((None, 8), (-9, 8), (10, 1), (20, 1), (30, 2), (60, 7))
        for at in range(100)
    ]
    return api.train(api.upload(rows), target="status", bad_labels=["bad"], special_codes={"ratio": [-9]})[
        "model"
    ]


def test_a_lenders_wording_for_a_value_is_never_used_for_a_blank_or_a_code(api, with_blanks):
    def wording(ratio):
        (reason,) = api.score(with_blanks, {"ratio": ratio})["reasons"]
        return reason["code"], reason["text"]

    defaults = [wording(None), wording(-9)]
    own = {"code": "D1", "text": "Your debts are high for your income."}
    api.promote(with_blanks, 1, policy={"reasons": {"ratio": own}})
    assert [wording(60), wording(None), wording(-9)] == [tuple(own.values()), *defaults]
    more = {"text_if_blank": "No ratio.", "text_if_special": "No record.", "code_if_special": "D3"}
    api.promote(with_blanks, 1, policy={"reasons": {"ratio": own | more}})
    assert [wording(None), wording(-9)] == [("D1", "No ratio."), ("D3", "No record.")]


@pytest.mark.parametrize("algorithm", ["id3", "scorecard", "knn", "forest"])
def test_every_decline_has_a_reason_and_every_counter_offer_is_approved(server, api, algorithm):
    derived = {"share": "amount / income"}
    request = QUICK if algorithm == "id3" else {"algorithm": algorithm}
    model = api.train_on_loans(500, derived=derived, **request)["model"]
    applicants = loan_book.applicants(30)
    api.promote(model, 1, policy=NOBODY)
    assert all(each["reasons"] for each in api.score_batch(model, applicants))

    rule = {"when": "share > 0.3", "then": "decline", "code": "K3", "text": "Too large for the income."}
    api.promote(model, 1, policy={"rules": [rule], "adjustable": ["amount", "bureau_score"]})
    caller, offers = server.client_with_role("scorer", model), 0
    for applicant, answer in zip(applicants, caller.score_batch(model, applicants), strict=True):
        for offer in caller.read(f"/v1/predictions/{answer['id']}/alternatives")["items"]:
            assert answer["decision"] != "approve"
            assert (
                api.score(model, applicant | {offer["field"]: offer["value"]}, dry_run=True)["decision"]
                == "approve"
            )
            offers += 1
    assert offers >= 5
    assert len(api.everything(f"/v1/models/{model}/predictions")) == 2 * len(applicants)


def test_a_counter_offer_is_the_nearest_round_value_and_only_for_its_caller(server, api, model):
    api.promote(
        model, 1, policy=EVERYONE | {"rules": [LARGE | {"when": "amount > 12345"}], "adjustable": ["Amount"]}
    )
    path = f"/v1/predictions/{api.score(model, EXAMPLE_APPLICANT)['id']}/alternatives"
    assert api.read(path) == {"version": 1, "items": [{"field": "amount", "value": 12300}]}
    refusal(server.client_with_role("scorer").get(path), 404, "prediction_not_found")


@pytest.mark.parametrize("amount", [5_000_000, -500])
def test_a_value_far_outside_training_stops_an_approval_in_any_feature(api, loans, amount):
    params = QUICK["params"] | {"max_leaves": 2}
    model = api.train(loans, **CREDIT, params=params)["model"]
    api.promote(model, 1, policy=EVERYONE)
    assert "amount" not in api.read(f"/v1/models/{model}/schema")["required"]
    without = api.score(model, {name: value for name, value in EXAMPLE_APPLICANT.items() if name != "amount"})
    assert (without["decision"], without["warnings"]) == ("approve", [])
    assert told(api.score(model, EXAMPLE_APPLICANT | {"amount": amount})) == ("refer", "warning", [])
