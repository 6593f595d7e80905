"""A key or session must be good when its request takes effect, however long ago that request began."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import pytest

from app.demo import EXAMPLE_APPLICANT
from app.errors import UnauthorizedError
from app.runtime.limiter import Limiter, admission_check
from app.web.pages.forms import SESSION_COOKIE, token_for
from tests.harness.client import as_csv, new_name
from tests.harness.server import wait_until
from tests.harness.wire import connect, head, read_reply

TENSORS = {
    "inputs": [
        {"name": name, "datatype": "BYTES", "shape": [1], "data": [value]}
        for name, value in EXAMPLE_APPLICANT.items()
    ]
}


def new_key(api):
    return api.ok("POST", "/v1/keys", json={"name": new_name(), "role": "admin"})


@contextmanager
def held_back(server, route, body, *headers, key=None):
    """Sends all but the last byte, once the route is reading. Gives a call that finishes the request."""
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(
            head(route, f"Content-Length: {len(body)}", "Expect: 100-continue", *headers, key=key)
        )
        assert read_reply(replies).status == 100
        connection.sendall(body[:-1])
        yield lambda: connection.sendall(body[-1:]) or read_reply(replies)


@pytest.mark.real_server
def test_a_key_that_is_revoked_before_the_last_byte_does_nothing(server, api):
    model, key, name = api.train_on_loans(100)["model"], new_key(api), new_name()
    requests = {
        "POST /v1/keys": json.dumps({"name": name, "role": "admin"}).encode(),
        f"PUT /v1/datasets/{name}": as_csv([EXAMPLE_APPLICANT]),
        f"POST /v1/models/{model}/predictions": json.dumps({"applicant": EXAMPLE_APPLICANT}).encode(),
        f"POST /v1/models/{model}/predictions/batch": as_csv([EXAMPLE_APPLICANT]),
        f"POST /v2/models/{model}/infer": json.dumps(TENSORS).encode(),
    }
    with ExitStack() as stack:
        held = [stack.enter_context(held_back(server, *each, key=key["key"])) for each in requests.items()]
        api.ok("DELETE", f"/v1/keys/{key['id']}")
        assert [finish().status for finish in held] == [401] * len(requests)
    assert name not in [each["name"] for each in api.everything("/v1/keys") + api.everything("/v1/datasets")]
    assert api.everything(f"/v1/models/{model}/predictions") == []


@pytest.mark.real_server
def test_a_session_that_ends_before_the_last_byte_is_sent_to_sign_in(server, api):
    model, browser = api.train_on_loans(100)["model"], server.client(None)
    browser.get("/ui/sign-in")
    (visitor,) = browser.cookies.values()
    browser.post("/ui/sign-in", data={"key": api.key, "token": token_for(visitor)})
    session = browser.cookies[SESSION_COOKIE]
    form = {"token": token_for(session)}
    route, cookie = f"POST /ui/models/{model}/try", f"Cookie: {SESSION_COOKIE}={session}"
    with held_back(server, route, urlencode(form).encode(), cookie) as finish:
        assert browser.post("/ui/sign-out", data=form).status_code == 303
        assert finish().headers["location"].startswith("/ui/sign-in")


def test_a_key_that_is_revoked_while_its_request_is_queued_does_nothing(start, monkeypatch):
    server, queued = start(), []
    api, model = server.api, server.api.train_on_loans(100)["model"]
    first, key = api.score(model, EXAMPLE_APPLICANT, "A1"), new_key(api)
    log = api.everything(f"/v1/models/{model}/predictions")
    row = EXAMPLE_APPLICANT | {"application_id": "A1", "outcome": "repaid"}
    requests = [
        ("POST", f"/v1/models/{model}/predictions/batch", [row]),
        ("POST", f"/v2/models/{model}/infer", TENSORS),
        ("POST", f"/v1/models/{model}/outcomes", [row]),
        ("GET", f"/v1/models/{model}/predictions/export", None),
        ("DELETE", f"/v1/predictions/{first['id']}", None),
    ]
    enter, revoked, leaver = Limiter.__aenter__, threading.Event(), server.client(key["key"])

    async def enter_once_revoked(limiter):
        queued.append(limiter)
        await asyncio.to_thread(revoked.wait, 60)
        await enter(limiter)

    monkeypatch.setattr(Limiter, "__aenter__", enter_once_revoked)
    with ThreadPoolExecutor(len(requests)) as pool:
        replies = [pool.submit(leaver.request, method, path, json=body) for method, path, body in requests]
        wait_until(lambda: len(queued) == len(requests))
        api.ok("DELETE", f"/v1/keys/{key['id']}")
        revoked.set()
    assert [reply.result().status_code for reply in replies] == [401] * len(requests)
    assert api.everything(f"/v1/models/{model}/predictions") == log


def test_a_request_that_is_refused_at_its_turn_gives_up_its_place():
    async def refuse():
        raise UnauthorizedError("invalid_key", "Revoked.")

    async def two_turns():
        limiter = Limiter(1)
        admission_check.set(refuse)
        for _ in range(2):
            with pytest.raises(UnauthorizedError):
                await asyncio.wait_for(limiter.__aenter__(), 10)

    asyncio.run(two_turns())
