"""Real clients get in, and get their error while they are still sending."""

import json
import shutil
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from itertools import repeat
from pathlib import Path

import pytest

from app.demo import EXAMPLE_APPLICANT
from tests.harness.client import as_csv
from tests.harness.wire import connect, head, read_reply, scoring_request

pytestmark = pytest.mark.real_server

MIB = 2**20
UPGRADE = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA")


@pytest.fixture(scope="module")
def model(api):
    return api.train_on_loans()["model"]


@pytest.fixture
def calls(server, model, tmp_path):
    """Each is a URL, a key and a file to post."""
    single = json.dumps({"applicant": EXAMPLE_APPLICANT}).encode()
    bodies = {
        "small": single,
        "large": single.rjust(MIB),
        "file": as_csv([EXAMPLE_APPLICANT | {"note": "x" * 10_000}] * 300),
        "huge": single.rjust(32 * MIB),
    }
    for name, body in bodies.items():
        (tmp_path / name).write_bytes(body)
    url, key = f"{server.url}/v1/models/{model}/predictions", server.api.key
    return [
        (url, key, tmp_path / "small"),
        (url, key, tmp_path / "large"),
        (f"{url}/batch?dry_run=true", key, tmp_path / "file"),
        (url, key, tmp_path / "small"),
        (url, key, tmp_path / "huge"),
        (f"{url}/batch", "wrong", tmp_path / "huge"),
        (url, key, tmp_path / "small"),
    ]


def run(program, *arguments):
    """It prints a line for each call: the body, the status and anything more, with tabs between."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return [[json.loads(part) for part in line.split("\t")] for line in done.stdout.splitlines()]


def assert_answered(lines):
    assert [line[1] for line in lines] == [200, 200, 200, 200, 413, 401, 200]
    small, large, file, _, too_large, refused, _ = (line[0] for line in lines)
    assert [each["score"] for each in (large, *file["predictions"])] == [small["score"]] * 301
    assert (too_large["code"], refused["code"]) == ("body_too_large", "invalid_key")


def test_javas_default_client_scores(calls):
    source = Path(__file__).with_name("Caller.java")
    assert_answered(
        run("java", "-XX:TieredStopAtLevel=1", source, *(part for call in calls for part in call))
    )


def test_curl_scores_when_it_offers_http2(calls):
    shared = ["--next", "-sS", "--http2", "--noproxy", "*", "-w", r"\t%{http_code}\t%{num_connects}\n"]
    arguments = [
        part
        for url, key, file in calls
        for part in (*shared, url, "-H", f"Authorization: Bearer {key}", "--data-binary", f"@{file}")
    ]
    assert_answered(lines := run("curl", *arguments[1:]))
    assert [new_connections for *_, new_connections in lines[:4]] == [1, 0, 0, 0]


def test_an_offer_to_upgrade_changes_nothing_however_the_request_is_framed(server, api, model):
    def request(name, *headers):
        return scoring_request(api.key, model, EXAMPLE_APPLICANT, name, "", *UPGRADE, *headers)

    body = json.dumps({"application_id": "chunked", "applicant": EXAMPLE_APPLICANT}).encode()
    chunked = head(f"POST /v1/models/{model}/predictions", *UPGRADE, "Transfer-Encoding: chunked")
    chunked += b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    sent = request("plain") + head("GET /healthz", *UPGRADE) + chunked + request("last", "Connection: close")
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(sent)
        answers = [read_reply(replies).json for _ in range(4)]
        assert replies.read() == b""
    assert [each.get("application_id") or each["status"] for each in answers] == [
        "plain",
        "ok",
        "chunked",
        "last",
    ]
    assert "upgrade" not in server.output.lower()


def test_a_tunnel_is_refused(server):
    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(head("CONNECT /healthz"))
        assert read_reply(replies).status == 400


@pytest.mark.parametrize("headers", [{"Content-Length": 32 * MIB}, {}], ids=["announced", "chunked"])
def test_a_client_that_reads_only_once_it_has_sent_everything_gets_its_error(server, api, model, headers):
    scorer, batch = server.client_with_role("scorer").key, f"/v1/models/{model}/predictions/batch"
    for status, method, path, key, more in [
        (401, "POST", batch, "wrong", {}),
        (403, "PUT", "/v1/datasets/refused", scorer, {}),
        (404, "POST", "/v1/models/absent/predictions/batch", scorer, {}),
        (413, "POST", "/v1/keys", api.key, {}),
        (413, "POST", batch, scorer, {"Cookie": "x" * 2**16}),
        (415, "POST", batch, scorer, {"Content-Encoding": "br"}),
    ]:
        with closing(HTTPConnection(api.base_url.host, api.base_url.port, timeout=60)) as client:
            client.request(
                method, path, repeat(b" " * MIB, 32), headers | more | {"Authorization": f"Bearer {key}"}
            )
            assert json.load(client.getresponse())["status"] == status
