from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import CREDIT, QUICK, new_name, refusal

pytestmark = pytest.mark.both_databases


def new_key():
    return {"Idempotency-Key": new_name()}


def logged(api, model):
    return len(api.everything(f"/v1/models/{model}/predictions", limit=1000))


def test_a_retry_gets_the_first_answer_even_after_a_promotion(api, loans, model):
    key = new_key()
    first = api.score(model, EXAMPLE_APPLICANT, "A1", key)
    api.promote(model, api.train(loans, model, **CREDIT, algorithm="knn", preset="textbook")["version"])
    assert api.score(model, dict(reversed(EXAMPLE_APPLICANT.items())), "A1", key) == first
    assert logged(api, model) == 1


def test_a_key_belongs_to_one_request_and_one_caller(server, api, model):
    key = new_key()
    first = api.score(model, EXAMPLE_APPLICANT, "A1", key)
    refusal(api.try_score(model, EXAMPLE_APPLICANT, "A2", key), 422, "idempotency_key_reused")
    other, rotated = (server.client_with_role("scorer", "branch") for _ in range(2))
    theirs = other.score(model, EXAMPLE_APPLICANT, "A1", key)
    assert theirs["id"] != first["id"]
    assert rotated.score(model, EXAMPLE_APPLICANT, "A1", key) == theirs


def test_a_refused_request_does_not_use_up_its_key(api, model):
    key = new_key()
    refusal(api.try_score(model, {}, "A1", key), 422, "invalid_applicant")
    refusal(api.post(f"/v1/models/{model}/predictions/batch", content=b"", headers=key), 422)
    assert api.score(model, EXAMPLE_APPLICANT, "A1", key)["id"]


def test_a_retry_after_erasure_is_gone_and_restores_nothing(api, model):
    key = new_key()
    first = api.score(model, EXAMPLE_APPLICANT, "A1", key)
    api.ok("DELETE", f"/v1/predictions/{first['id']}")
    refusal(api.try_score(model, EXAMPLE_APPLICANT, "A1", key), 410, "erased")
    assert api.read(f"/v1/predictions/{first['id']}")["applicant"] is None


def test_a_batch_of_any_size_can_be_retried(api, model):
    for count in (3, 5200):
        rows, key = [*loan_book.applicants(count), EXAMPLE_APPLICANT | {"income": "lots"}], new_key()
        assert api.score_batch(model, rows, key) == api.score_batch(model, rows, key)
    assert logged(api, model) == 5203


def test_training_is_done_once_for_a_key(api, loans):
    def train(**change):
        return api.post(path, json={"dataset": loans, **QUICK, **change}, headers=key)

    path, key = f"/v1/models/{new_name()}/versions", new_key()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: train(), range(4)))
    assert {(each.status_code, each.json()["version"]) for each in answers} == {(201, 1)}
    refusal(train(loss_ratio=2), 422, "idempotency_key_reused")
    assert len(api.everything(path)) == 1


def test_keys_hold_across_replicas_and_restarts_until_they_expire(start, database_url, calendar):
    def score(server):
        return server.api.score(model, EXAMPLE_APPLICANT, "A1", key)["id"]

    replicas = [start(database_url), start(database_url, worker=False)]
    model, key = replicas[0].api.train_on_loans(200)["model"], new_key()
    with ThreadPoolExecutor(16) as pool:
        (first,) = set(pool.map(score, replicas * 24))
    for replica in replicas:
        replica.stop()
    restarted = start(database_url)
    assert (score(restarted), logged(restarted.api, model)) == (first, 1)
    calendar.go_to(datetime.now(UTC) + timedelta(hours=25))
    assert score(restarted) != first
