"""Heavy work stops when its caller hangs up, and an erasure does not."""

import socket

import psutil
from sqlalchemy import text

from app.demo import EXAMPLE_APPLICANT
from tests.harness.server import Server, wait_until
from tests.harness.storage import places_holding


def send(server, method, path):
    caller = socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])))
    caller.sendall(
        f"{method} {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {server.api.key}\r\n\r\n".encode()
    )
    return caller


def test_abandoned_exports_are_stopped_and_an_abandoned_erasure_finishes(tmp_path, postgres):
    with Server(tmp_path, postgres.new_database()) as server:
        model = server.api.train_on_loans(100)["model"]
        server.api.score(model, EXAMPLE_APPLICANT, "zq-leaver")
        (pid,) = (each["pid"] for each in server.logged("process_started") if each["role"] == "web")
        web = psutil.Process(pid)
        idle = len(web.children(recursive=True))
        with server.database() as connection:
            connection.execute(text("LOCK TABLE log_blocks"))  # so that the work cannot end by itself
            callers = [send(server, "GET", f"/v1/models/{model}/predictions/export") for _ in range(8)]
            callers.append(send(server, "DELETE", f"/v1/models/{model}/applications/zq-leaver"))
            wait_until(lambda: len(web.children(recursive=True)) == idle + 5)
            for caller in callers:
                caller.close()
            wait_until(lambda: [each["status"] for each in server.logged("request")].count(499) == 8, 10)
            wait_until(lambda: len(web.children(recursive=True)) <= idle + 1)
        wait_until(lambda: not places_holding(server, "zq-leaver"))
        assert server.logged("request_failed") == []
