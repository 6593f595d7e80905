"""Referrals, the reviews that close them, and the shadow answers that are neither."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from app.demo import EXAMPLE_APPLICANT
from app.services.predictions import referrals
from app.store import tables
from tests.harness.client import refusal

pytestmark = pytest.mark.both_databases

LARGE = {"when": "amount > 15000", "then": "refer", "code": "R1", "text": "Large loans are checked by hand."}
POLICY = {"approve_below": 1, "decline_above": 1, "rules": [LARGE]}
REFERRED, APPROVED = EXAMPLE_APPLICANT, EXAMPLE_APPLICANT | {"amount": 9000}
APPROVE = {"decision": "approve", "note": "The employer confirmed the income."}
DECLINE = {"decision": "decline", "note": "The payslips are forged.", "reasons": ["Income is unverified."]}


@pytest.fixture
def model(api, model):
    api.promote(model, 1, policy=POLICY)
    return model


def waiting(client, model, **query):
    return [each["id"] for each in client.everything(f"/v1/models/{model}/predictions", open=True, **query)]


def review(client, answer, body):
    return client.post(f"/v1/predictions/{answer['id']}/reviews", json=body)


def test_only_an_applications_latest_real_answer_waits_oldest_first(server, api, model):
    api.promote(model, 1, "trial", policy=POLICY, shadow=True)
    replaced, first, _ = (api.score(model, REFERRED, name) for name in ("A", "B", "C"))
    api.score(model, APPROVED, "C")
    again, anonymous = api.score(model, REFERRED, "A"), api.score(model, REFERRED)
    shadow = api.score(model, REFERRED, "A", alias="trial")
    assert api.score(model, REFERRED | {"income": 10**9}, "B", version=1)["decision"] != "approve"
    expected = [first["id"], again["id"], anonymous["id"]]
    assert waiting(server.client_with_role("underwriter"), model, limit=2) == expected
    assert waiting(api, model, alias="trial") == [shadow["id"]]
    assert waiting(server.client_with_role("scorer"), model) == []
    refusal(review(api, replaced, APPROVE), 409, "superseded")

    referrals.prune(server.store)
    assert waiting(api, model) == expected
    with server.database() as connection:
        listed = select(func.count()).where(tables.referrals.c.prediction_id == replaced["id"])
        assert connection.scalar(listed) == 0


def test_a_review_closes_a_referral_and_the_caller_learns_the_decision_but_not_the_note(server, api, model):
    caller, underwriter = server.client_with_role("scorer", model), server.client_with_role("underwriter")
    answers = [caller.score(model, REFERRED, name) for name in "ABC"]
    made = [review(underwriter, answers[2], DECLINE).json(), review(underwriter, answers[0], APPROVE).json()]
    assert waiting(underwriter, model) == waiting(caller, model) == [answers[1]["id"]]
    logged = underwriter.read(f"/v1/predictions/{answers[2]['id']}")
    assert (logged["decision"], logged["final_decision"], logged["reviews"]) == ("refer", "decline", made[:1])

    path = f"/v1/models/{model}/predictions"
    decided = caller.everything(path, reviewed_since=made[0]["created_at"], limit=1)
    assert [(each["application_id"], each["final_decision"]) for each in decided] == [
        ("C", "decline"),
        ("A", "approve"),
    ]
    assert decided[0]["review_reasons"] == [{"code": "review", "text": "Income is unverified."}]
    assert "forged" not in json.dumps(decided)
    assert len(caller.everything(path, reviewed_since=made[1]["created_at"])) == 1
    assert server.client_with_role("scorer").everything(path, reviewed_since=made[0]["created_at"]) == []

    lines = [json.loads(line) for line in api.get(f"{path}/export").text.splitlines()]
    rows = list(csv.DictReader(io.StringIO(api.get(f"{path}/export", params={"format": "csv"}).text)))
    assert (
        [each["final_decision"] for each in lines]
        == [each["final_decision"] for each in rows]
        == ["approve", "refer", "decline"]
    )
    assert lines[2]["reviews"][0]["note"] == json.loads(rows[2]["reviews"])[0]["note"] == DECLINE["note"]


def test_a_retry_adds_nothing_and_two_people_cannot_unknowingly_close_one_case(server, api, model):
    people = [server.client_with_role("underwriter", f"desk-{number}") for number in range(4)]
    answer = api.score(model, REFERRED, "A")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda each: review(each, answer, APPROVE), people))
    assert sorted(each.status_code for each in replies) == [201, 409, 409, 409]
    winner, first = next(
        (who, each.json()) for who, each in zip(people, replies, strict=True) if each.is_success
    )
    assert review(winner, answer, APPROVE).json() == first
    assert first["created_by"] in refusal(review(api, answer, DECLINE), 409, "already_reviewed")["detail"]
    second = review(api, answer, DECLINE | {"supersedes": first["id"]}).json()
    assert review(winner, answer, APPROVE).json() == first
    logged = api.read(f"/v1/predictions/{answer['id']}")
    assert (logged["final_decision"], logged["reviews"]) == ("decline", [first, second])


def test_a_review_can_override_a_decision_and_a_decline_needs_its_reasons(api, model):
    answer = api.score(model, APPROVED, "A")
    for wrong in (DECLINE | {"reasons": []}, APPROVE | {"note": " "}, APPROVE | {"decision": "refer"}):
        refusal(review(api, answer, wrong), 422, "invalid_request")
    assert review(api, answer, DECLINE | {"reasons": [{"code": "F1", "text": "Fraud."}]}).status_code == 201
    assert api.ok("POST", f"/v1/predictions/{answer['id']}/replay")["same"]


def test_erasure_reaches_the_notes_and_the_queue(api, model):
    reviewed, unreviewed = (api.score(model, REFERRED, name) for name in "AB")
    review(api, reviewed, DECLINE)
    for name in "AB":
        api.ok("DELETE", f"/v1/models/{model}/applications/{name}")
    logged = api.read(f"/v1/predictions/{reviewed['id']}")
    assert (logged["final_decision"], logged["reviews"][0]["note"], logged["review_reasons"]) == (
        "decline",
        None,
        [],
    )
    assert waiting(api, model) == []
    refusal(review(api, unreviewed, APPROVE), 410, "erased")


def test_a_shadows_answers_are_seen_only_where_it_is_named(api, model):
    api.promote(model, 1, "trial", policy={"approve_below": 1, "decline_above": 1}, shadow=True)
    assert api.promote(model, 1, "trial")["shadow"]
    real, trial = api.score(model, REFERRED, "A"), api.score(model, REFERRED, "A", alias="trial")
    path = f"/v1/models/{model}/predictions"
    for query, expected in (({}, real), ({"alias": "champion"}, real), ({"alias": "trial"}, trial)):
        assert [each["id"] for each in api.everything(path, application_id="A", **query)] == [expected["id"]]
        assert json.loads(api.get(f"{path}/export", params=query).text)["id"] == expected["id"]
    refusal(api.patch(f"/v1/models/{model}/aliases/champion", json={"shadow": True}), 422)
    api.ok("DELETE", f"/v1/models/{model}/applications/A")
    assert api.read(f"/v1/predictions/{trial['id']}")["applicant"] is None
