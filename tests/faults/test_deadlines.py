"""Every wait for a client ends. The HTTP server is real, but its seconds pass only when a test says so."""

import asyncio
import json
import select
import socket
from contextlib import ExitStack, closing

import pytest
from anyio.from_thread import start_blocking_portal

from app.settings import Settings
from app.store.database import Database
from app.store.migrate import migrate
from app.web import http_limits
from app.web.http_limits import BODY_LAG_SECONDS, HEAD_SECONDS, IDLE_SECONDS, LINGER_SECONDS
from app.web.server import application, http_server
from tests.harness.server import ADMIN_KEY, wait_until
from tests.harness.wire import head, read_reply

NEW_KEY = json.dumps({"name": "slow", "role": "scorer"}).encode()


class Client:
    def __init__(self, listening):
        self._portal, self._server, address = listening
        self.socket = socket.create_connection(address, timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file = self.socket.makefile("rb")

    def send(self, data, then_wait=0):
        """The server reads the data, and then counts that many seconds."""
        self.socket.sendall(data)
        self.wait(then_wait)

    def wait(self, seconds):
        self._portal.call(self._count, seconds)

    async def _count(self, seconds):
        for _ in range(3):
            await asyncio.sleep(0.001)
        for _ in range(seconds):
            http_limits.sweep(self._server.server_state.connections)

    def reply(self):
        return read_reply(self._file)

    def has_heard(self):
        return bool(select.select([self.socket], [], [], 0.02)[0])

    def is_closed(self):
        return self._file.read() == b""

    def close(self):
        self._file.close()
        self.socket.close()


@pytest.fixture(scope="module")
def listening(_single_process, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('deadlines')}/loanleaf.db"
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(Settings(database_url=url, admin_key=ADMIN_KEY))))
        migrate(database)
        portal = stack.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
        app = stack.enter_context(portal.wrap_async_context_manager(application(database, lambda: False)))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**12)
        server = http_server(app, "")
        serving = portal.start_task_soon(server.serve, [listener])
        wait_until(lambda: server.started)
        yield portal, server, listener.getsockname()
        server.should_exit = True
        serving.result()


@pytest.fixture
def client(listening):
    with closing(Client(listening)) as client:
        yield client


def assert_timed_out(client, code):
    reply = client.reply()
    assert (reply.status, reply.json["code"], reply.headers["connection"]) == (408, code, "close")
    assert client.is_closed()


def assert_reset_soon(client):
    with pytest.raises(ConnectionError):
        wait_until(lambda: client.socket.sendall(b"x"))


@pytest.mark.parametrize("is_first", [True, False])
def test_a_head_has_a_deadline_however_it_trickles(client, is_first):
    if not is_first:
        client.send(head("GET /healthz"))
        assert client.reply().status == 200
    client.wait(IDLE_SECONDS)
    client.send(b"GET /healthz HTTP/1.1\r\n", then_wait=HEAD_SECONDS)
    assert not client.has_heard()
    client.send(b"Host: here\r\n", then_wait=1)
    assert_timed_out(client, "head_too_slow")


@pytest.mark.parametrize("is_first", [True, False])
def test_an_idle_connection_is_closed_though_it_sends_blank_lines(client, is_first):
    if not is_first:
        client.send(head("GET /healthz"))
        assert client.reply().status == 200
    client.send(b"\r\n", then_wait=IDLE_SECONDS)
    assert not client.has_heard()
    client.send(b"\r\n", then_wait=1)
    assert client.is_closed()


@pytest.mark.parametrize("route", ["POST /v1/keys", "PUT /v1/datasets/slow"])
def test_a_body_that_stops_gets_a_408(client, route):
    client.send(head(route, "Content-Length: 50000") + b" " * 40_000, then_wait=BODY_LAG_SECONDS)
    assert not client.has_heard()
    client.wait(1)
    assert_timed_out(client, "body_too_slow")


def test_a_body_that_trickles_gets_a_408(client):
    client.send(head("POST /v1/keys", "Content-Length: 1000"))
    for _ in range(BODY_LAG_SECONDS // 10 + 1):
        client.send(b" ", then_wait=10)
    assert_timed_out(client, "body_too_slow")


def test_a_slow_but_steady_body_may_take_any_time(client):
    piece = b" " * 30 * http_limits.MIN_BYTES_PER_SECOND
    client.send(head("POST /v1/keys", f"Content-Length: {40 * len(piece) + len(NEW_KEY)}"))
    for _ in range(40):
        client.send(piece, then_wait=30)
    client.send(NEW_KEY)
    assert client.reply().status == 201


def test_a_client_is_not_charged_for_the_time_that_its_answer_takes(client):
    # No worker runs here, so the import stays queued for as long as the request waits.
    client.send(head("PUT /v1/datasets/queued?wait=0.3", "Content-Length: 8") + b"a,b\n1,2\n", then_wait=1000)
    assert client.reply().status == 202


def test_the_rest_of_a_refused_body_is_dropped_for_only_so_long(client):
    client.send(head("POST /v1/keys", "Content-Length: 1000000", key=None))
    assert client.reply().status == 401
    client.send(b" " * 100_000, then_wait=LINGER_SECONDS)
    assert not client.has_heard()
    client.send(b" " * 100_000, then_wait=1)
    assert_reset_soon(client)


def test_a_connection_that_is_closing_lingers_for_only_so_long(client, monkeypatch):
    monkeypatch.setattr(http_limits, "LINGER_SECONDS", 0.1)
    client.send(head("POST /v1/keys", "Content-Length: 1000000000", key=None))
    assert (client.reply().status, client.is_closed()) == (401, True)
    assert_reset_soon(client)


def test_an_answer_that_nobody_reads_is_given_up(client, listening):
    connections = listening[1].server_state.connections
    client.send(head("GET /docs-static/swagger-ui-bundle.js"))
    wait_until(lambda: any(each.transport.get_write_buffer_size() for each in list(connections)))
    client.wait(http_limits.UNREAD_ANSWER_SECONDS // 2)
    assert connections
    wait_until(lambda: client.wait(http_limits.UNREAD_ANSWER_SECONDS) or not connections)
