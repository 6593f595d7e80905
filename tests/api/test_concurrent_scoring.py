"""Single applicants that arrive together are scored as a batch, which no caller can tell."""

import json

import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import refusal
from tests.harness.wire import connect, read_reply, scoring_request, together

pytestmark = pytest.mark.real_server


def without_id(answer):
    return answer | {"id": None, "request_id": None}


@pytest.mark.both_databases
def test_each_request_of_a_rush_gets_the_answer_that_it_would_get_alone(server, api, model):
    scorer = server.client_with_role("scorer")
    applicants = [*loan_book.applicants(40), EXAMPLE_APPLICANT | {"home": "boat"}, {"income": "lots"}, []]
    cases = [(api, model, "", each) for each in applicants]
    cases += [
        (client, name, query, EXAMPLE_APPLICANT)
        for client in (api, scorer, server.client("not-a-key"), server.client(None))
        for name in (model, "absent")
        for query in ("", "?explain=true", "?dry_run=true", "?alias=absent", "?verzion=1")
    ]
    replies = together(
        server,
        [
            scoring_request(client.key, name, applicant, f"A{at}", query, f"X-Request-Id: r{at}")
            for at, (client, name, query, applicant) in enumerate(cases)
        ],
    )
    stored = {each["id"]: each for each in api.everything(f"/v1/models/{model}/predictions")}
    assert stored.keys() == {reply.json.get("id") for reply in replies} - {None}
    for at, ((client, name, query, applicant), reply) in enumerate(zip(cases, replies, strict=True)):
        alone = client.post(
            f"/v1/models/{name}/predictions{query}",
            json={"application_id": f"A{at}", "applicant": applicant},
            headers={"Idempotency-Key": f"{model}-{at}"},
        )
        assert (reply.status, without_id(reply.json)) == (alone.status_code, without_id(alone.json()))
        assert (set(reply.headers), reply.headers["x-request-id"]) == (set(alone.headers), f"r{at}")
        if logged := stored.get(reply.json.get("id")):
            assert (logged["application_id"], logged["applicant"]) == (f"A{at}", applicant)
            assert logged["caller"] == ("scorer" if client is scorer else "admin")


def test_a_nul_in_an_overridden_option_is_refused(api, model):
    path = f"/v1/models/{model}/predictions?alias=%00&alias=champion"
    refusal(api.post(path, json={"applicant": EXAMPLE_APPLICANT}), 422, "invalid_request")


def test_pipelined_requests_are_answered_in_order(server, api, model):
    applicants = [EXAMPLE_APPLICANT, {}, EXAMPLE_APPLICANT, EXAMPLE_APPLICANT]
    requests = [scoring_request(api.key, model, each, f"A{at}") for at, each in enumerate(applicants)]
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"".join(requests))
        answered = [read_reply(replies).json.get("application_id") for _ in requests]
    assert answered == ["A0", None, "A2", "A3"]


@pytest.mark.parametrize(
    "change", [(b"HTTP/1.1\r\n", b"HTTP/1.0\r\n"), (b"Host:", b"Connection: close\r\nHost:")]
)
def test_a_connection_is_closed_when_the_caller_asks(server, api, model, change):
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(scoring_request(api.key, model, EXAMPLE_APPLICANT).replace(*change))
        reply = read_reply(replies)
        assert (reply.status, reply.headers["connection"], replies.read()) == (200, "close", b"")


def test_a_body_may_wait_for_permission(server, api, model):
    head, body = scoring_request(api.key, model, EXAMPLE_APPLICANT, "A1", "", "Expect: 100-continue").split(
        b"\r\n\r\n"
    )
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(head + b"\r\n\r\n")
        assert read_reply(replies).status == 100
        connection.sendall(body)
        assert read_reply(replies).json["application_id"] == json.loads(body)["application_id"]


def test_a_caller_that_hangs_up_does_not_disturb_the_others(server, api, model):
    requests = [scoring_request(api.key, model, EXAMPLE_APPLICANT, f"A{at}") for at in range(6)]
    replies = together(server, requests, hanging_up=[0, 3])
    assert [reply.json["application_id"] for reply in replies] == ["A1", "A2", "A4", "A5"]
