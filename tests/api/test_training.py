"""Derived fields, the review of columns, and what a version keeps of its dataset."""

import random

import pytest

from app.core.expressions import evaluator
from app.core.serving.model import Profile
from app.core.training import TrainingSpec, train
from app.schemas.training import TrainingRequest
from app.services.models.derived_fields import parse_derived
from app.services.models.training import propose_columns
from tests.core.training_tables import loans, values, with_columns
from tests.harness.client import CREDIT, QUICK, new_name, refusal

RATIO = {"loan_to_income": "amount / income"}


def book(count=400):
    rng = random.Random(0)
    for _ in range(count):
        amount, income = rng.randrange(10, 300) * 100, rng.randrange(150, 900) * 100
        bad = rng.random() < min(amount / income / 2, 0.9)
        yield {
            "amount": amount,
            "income": income,
            "age": rng.randrange(19, 80),
            "city": rng.choice(["Leeds", "York"]),
            "verified": rng.choice(["yes", "no"]),
            "recovered": rng.randrange(1, 900) * bad,
            "status": "default" if bad else "repaid",
        }


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(list(book()))["name"]


def try_training(api, dataset, model, **request):
    body = {"dataset": dataset, **QUICK, **request}
    return api.post(f"/v1/models/{model}/versions", json=body, params={"wait": 300})


def test_a_version_shows_its_derived_fields_and_needs_only_the_raw_ones_that_count(api, dataset):
    derived = RATIO | {"stretched": "verified AND Loan_To_Income > 0.5", "age_at_end": "age + 5"}
    version = api.train(dataset, **QUICK, derived=derived, features=["loan_to_income"])
    assert (version["derived"], version["directions"]) == (derived, {"loan_to_income": "increasing"})
    assert version["input_fields"] == ["amount", "income", "age", "verified"]
    assert version["required_fields"] == ["amount", "income"]


def test_what_is_derived_from_a_protected_column_or_a_place_counts_as_such(api, dataset):
    derived = {"a": "income / age", "b": "a * 2", "c": "city = 'York'"}
    version = api.train(dataset, **QUICK, derived=derived, ignore=["recovered"])
    reasons = {each["column"]: each["reason"] for each in version["excluded"]}
    assert [reasons[name] for name in derived] == ["protected", "protected", "location"]
    assert api.train(dataset, **QUICK, derived=derived, features=["b"])["protected_used"] == ["b"]


def test_what_is_derived_from_a_leak_stops_training_although_the_leak_is_ignored(api, dataset):
    request = {"derived": {"net": "income - recovered"}, "ignore": ["recovered"]}
    problem = refusal(try_training(api, dataset, new_name(), **request), 422, "outcome_leak")
    assert problem["suspects"] == ["net"]
    assert "derived from 'recovered'" in problem["evidence"]["net"]
    assert "net" in api.train(dataset, **QUICK, **request, allow_leaks=["recovered"])["features"]


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("x", "amount / incme", "incme"),
        ("x", "amount +", "'x'"),
        ("x", "city * 2", "city"),
        ("x", "city AND verified", "city"),
        ("x", "status = 'default'", "target"),
        ("Income", "amount", "Another field"),
        (" ", "amount", "needs a name"),
    ],
)
def test_a_wrong_derived_field_is_refused_before_anything_is_queued(api, dataset, name, text, fault):
    model = new_name()
    problem = refusal(try_training(api, dataset, model, derived={name: text}), 422, "invalid_expression")
    assert problem["errors"][0]["pointer"] == f"/derived/{name}"
    assert fault in problem["detail"]
    refusal(api.get(f"/v1/models/{model}"), 404)


def test_a_derived_field_is_computed_when_scoring_and_can_be_a_reason(api, dataset):
    model = api.train(dataset, **QUICK, derived=RATIO, features=["loan_to_income"])["model"]
    assert api.score(model, {"amount": 2000, "income": 80_000})["decision"] == "approve"
    answer = api.score(model, {"amount": 29_000, "income": 20_000})
    assert answer["decision"] == "decline"
    assert answer["reasons"][0]["text"] == "Loan-to-income ratio is too high."


def test_a_review_proposes_each_columns_use_with_its_reason(server, dataset):
    request = TrainingRequest(dataset=dataset, **CREDIT, derived=RATIO)
    proposed = {each.column: each for each in propose_columns(server.store, request)}
    assert {name: each.use for name, each in proposed.items() if each.use != "feature"} == {
        "age": "protected",
        "city": "location",
        "recovered": "suspected_leak",
    }
    assert proposed["loan_to_income"].use == "feature"
    assert "AUC of 1.00" in proposed["recovered"].reason


def test_arithmetic_on_a_special_code_is_blank_and_a_test_still_sees_it():
    records = loans(300)
    limits = [-9 if row % 10 == 0 else income for row, income in enumerate(values(records, "income"))]
    records = with_columns(records, cover=limits)
    derived = parse_derived({"share": "debt / cover", "none": "cover = -9"}, records.columns, "status")
    trained = train(records, TrainingSpec("status", ["B"], params=QUICK["params"], derived=derived))
    stored = Profile.of(trained, {}, None).derived
    compute = [evaluator(stored[name], {"debt": 0, "cover": 1}) for name in derived]
    assert [[each(row) for each in compute] for row in ((8.0, -9.0), (8.0, 4.0))] == [
        [None, "true"],
        [2, "false"],
    ]


def test_a_report_keeps_the_dataset_as_it_was_and_quotes_no_cell(api):
    rows = [row | {"note": "Marker" if at < 3 else at % 7} for at, row in enumerate(book(100))]
    uploaded = api.upload(rows, type="note:category")
    version = api.train(uploaded, **QUICK, ignore=["recovered"])
    path = f"/v1/models/{version['model']}/versions/1/report"
    before = api.read(path)
    api.ok("POST", f"/v1/datasets/{uploaded['name']}/records", json=rows[:20], params={"wait": 300})
    assert api.read(path) == before
    assert before["dataset"]["rows"] == 100
    assert before["dataset"]["columns"][3] == {
        "name": "city",
        "type": "category",
        "missing": 0,
        "distinct": 2,
    }
    assert "Marker" not in str(before)


def test_the_documentation_types_each_algorithms_params(api):
    schemas = api.read("/openapi.json")["components"]["schemas"]
    listed = schemas["TrainingRequest"]["properties"]
    assert len(listed["params"]["anyOf"]) == len(listed["algorithm"]["enum"])
    assert schemas["KnnParams"]["properties"]["k"]["type"] == "integer"
