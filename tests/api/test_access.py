"""Walks every route, so that a new one fails here until its role is stated."""

import re
import socket
from urllib.parse import urlsplit

import pytest
from fastapi.routing import iter_route_contexts

from app.web.app import create_app
from tests.harness.client import new_name, refusal

# Each role, with those whose routes it may call.
ROLES = {
    "scorer": {"scorer"},
    "underwriter": {"scorer", "underwriter"},
    "analyst": {"scorer", "analyst"},
    "admin": {"scorer", "underwriter", "analyst", "admin"},
}
MODEL, VERSION = "/v1/models/{name}", "/v1/models/{name}/versions/{version}"
PAGE = "/ui/models/{name}"
# The least role that may call each route.
ACCESS = {
    "anyone": [
        "GET /healthz",
        "GET /readyz",
        "GET /docs",
        "GET /openapi.json",
        "GET /docs-static",
        "GET /",
        "GET /static",
        "GET /ui/sign-in",
        "POST /ui/sign-in",
    ],
    "scorer": [
        *(f"POST {MODEL}/{part}" for part in ("predictions", "predictions/batch", "outcomes")),
        *(f"GET {MODEL}/{part}" for part in ("predictions", "schema")),
        *(f"GET /v1/predictions/{{prediction_id}}{part}" for part in ("", "/alternatives")),
        *(
            f"GET /v2{part}"
            for part in ("", "/health/live", "/health/ready", "/models/{name}", "/models/{name}/ready")
        ),
        "POST /v2/models/{name}/infer",
        *(f"GET /ui{part}" for part in ("", "/open", "/predictions", "/predictions/{prediction_id}")),
        *(f"GET {PAGE}/{part}" for part in ("try", "decisions", "referrals")),
        *(f"POST {PAGE}/try", "POST /ui/sign-out"),
    ],
    "underwriter": ["POST /v1/predictions/{prediction_id}/reviews", "POST /ui/predictions/{prediction_id}"],
    "analyst": [
        *(f"GET /{part}" for part in ("metrics", "v1/jobs", "v1/jobs/{job_id}", "v1/models", "v1/datasets")),
        *(f"{method} /v1/datasets/{{name}}" for method in ("GET", "PUT")),
        *(f"{method} /v1/datasets/{{name}}/records" for method in ("GET", "POST")),
        *(
            f"GET {MODEL}{part}"
            for part in (
                "",
                "/versions",
                "/aliases",
                "/aliases/{alias}",
                "/history",
                "/monitoring",
                "/predictions/export",
            )
        ),
        *(f"POST {MODEL}/{part}" for part in ("versions", "datasets", "backtests")),
        *(
            f"GET {VERSION}{part}"
            for part in ("", "/report", "/tree", "/tree.svg", "/rules", "/distances", "/points", "/export")
        ),
        "POST /v1/predictions/{prediction_id}/replay",
        *(f"{method} {PAGE}/policy" for method in ("GET", "POST")),
        *(f"GET /ui/datasets{part}" for part in ("", "/{name}", "/{name}/train")),
        *(f"POST /ui/datasets{part}" for part in ("", "/{name}/train")),
        *(
            f"GET {PAGE}{part}"
            for part in ("", "/monitoring", "/versions/{version}", "/versions/{version}/tree.svg")
        ),
        *(f"GET /v2/models/{{name}}/versions/{{version}}{part}" for part in ("", "/ready")),
        "POST /v2/models/{name}/versions/{version}/infer",
    ],
    "admin": [
        *("GET /v1/keys", "POST /v1/keys", "DELETE /v1/keys/{key_id}"),
        *("DELETE /v1/datasets/{name}", "DELETE /v1/datasets/{name}/records/{record_id:path}"),
        *(f"DELETE {MODEL}", f"DELETE {VERSION}", f"DELETE {MODEL}/applications/{{application_id:path}}"),
        *(
            f"PUT {MODEL}/aliases/{{alias}}",
            f"PATCH {MODEL}/aliases/{{alias}}",
            f"DELETE {MODEL}/aliases/{{alias}}",
            f"POST {MODEL}/aliases/{{alias}}/rollback",
        ),
        f"PATCH {MODEL}",
        "DELETE /v1/predictions/{prediction_id}",
        *(f"POST {PAGE}/policy/{part}" for part in ("live", "rollback")),
    ],
}
LEAST_ROLE = {route: role for role, routes in ACCESS.items() for route in routes}
ROUTES = sorted(
    f"{method} {route.path}"
    for route in iter_route_contexts(create_app().routes)
    for method in (route.methods or {"GET"}) - {"HEAD"}
)


@pytest.fixture(scope="module")
def clients(server):
    revoked = server.api.ok("POST", "/v1/keys", json={"name": "gone", "role": "admin"})
    server.api.ok("DELETE", f"/v1/keys/{revoked['id']}")
    strangers = {"no key": server.client(None), "revoked": server.client(revoked["key"])}
    return strangers | {role: server.client_with_role(role) for role in ROLES}


def verdict(client, route):
    """Names that do not exist keep the call harmless. A page sends a stranger to the sign-in page."""
    method, template = route.split()
    path = re.sub(r"\{.*?\}", "987654", template) + "/none" * template.endswith("static")
    response = client.request(method, path, json=None if method == "GET" else {})
    assert response.status_code < 500
    if route == "POST /ui/sign-in":  # it lets anyone try, and refuses this call for lacking the form's token
        return "let in" if response.status_code == 403 and "form" in response.text else "unknown"
    signed_out = "set-cookie" in response.headers
    if response.status_code == 401 or ("/sign-in" in response.headers.get("location", "") and not signed_out):
        return "unknown"
    return "forbidden" if response.status_code == 403 else "let in"


def test_every_route_has_a_stated_role():
    assert sorted(LEAST_ROLE) == ROUTES


@pytest.mark.both_databases
def test_every_route_lets_in_its_role_and_no_lesser_one(clients):
    def expected(who, least):
        if least == "anyone":
            return "let in"
        if who not in ROLES:
            return "unknown"
        return "let in" if least in ROLES[who] else "forbidden"

    cases = [(route, who) for route in ROUTES for who in clients]
    found = {(route, who): verdict(clients[who], route) for route, who in cases}
    assert found == {(route, who): expected(who, LEAST_ROLE[route]) for route, who in cases}


@pytest.mark.both_databases
def test_a_key_is_shown_once_and_works_until_it_is_revoked(server, api):
    made = api.ok("POST", "/v1/keys", json={"name": new_name(), "role": "analyst"})
    holder = server.client(made["key"])
    assert holder.get("/v1/models").status_code == 200
    assert made["key"] not in api.get("/v1/keys", params={"limit": 1000}).text
    api.ok("DELETE", f"/v1/keys/{made['id']}")
    response = holder.get("/v1/models")
    refusal(response, 401, "invalid_key")
    assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(
    "line", ["PUT /v1/datasets/big", "POST /v1/models/a/predictions", "POST /ui/sign-in", "GET /healthz"]
)
@pytest.mark.real_server
def test_a_caller_without_a_key_cannot_make_the_service_read_a_large_body(server, line):
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        connection.sendall(f"{line} HTTP/1.1\r\nHost: here\r\nContent-Length: {2**30}\r\n\r\n".encode())
        # The answer comes, and the connection ends, before any of the body has been sent.
        answer = b"".join(iter(lambda: connection.recv(65536), b""))
    assert answer.split()[1] in (b"200", b"401", b"403", b"413")
