"""HTTP written by hand, for tests of what a client library would hide."""

import json
import socket
from contextlib import ExitStack
from http.client import parse_headers
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from tests.harness.server import ADMIN_KEY


class Reply(NamedTuple):
    status: int
    headers: dict
    json: dict | None


def connect(server):
    address = urlsplit(server.url)
    return socket.create_connection((address.hostname, address.port), timeout=60)


def head(route, *headers, key=ADMIN_KEY):
    lines = [f"{route} HTTP/1.1", "Host: here", *headers, *[f"Authorization: Bearer {key}"] * bool(key)]
    return "\r\n".join([*lines, "", ""]).encode()


def scoring_request(key, model, applicant, application_id=None, query="", *headers):
    body = json.dumps({"application_id": application_id, "applicant": applicant})
    route = f"POST /v1/models/{model}/predictions{query}"
    return head(route, *headers, f"Content-Length: {len(body)}", key=key) + body.encode()


def read_reply(file):
    status = int(file.readline().split()[1])
    headers = {name.lower(): value for name, value in parse_headers(file).items()}
    body = file.read(int(headers.get("content-length", 0)))
    return Reply(status, headers, json.loads(body) if "json" in headers.get("content-type", "") else None)


def together(server, requests, hanging_up=()):
    """Sends them while the web process is paused, so that it finds them all at once."""
    (web,) = (
        psutil.Process(each["pid"]) for each in server.logged("process_started") if each["role"] == "web"
    )
    with ExitStack() as cleanup:
        connections = [cleanup.enter_context(connect(server)) for _ in requests]
        files = [cleanup.enter_context(each.makefile("rb")) for each in connections]
        for connection, file in zip(connections, files, strict=True):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")
            read_reply(file)
        web.suspend()
        try:
            for connection, request in zip(connections, requests, strict=True):
                connection.sendall(request)
            for at in hanging_up:
                files[at].close()
                connections[at].close()
        finally:
            web.resume()
        return [read_reply(file) for file in files if not file.closed]
