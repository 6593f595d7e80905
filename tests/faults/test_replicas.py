"""Two replicas and two workers that share only Postgres, behind nginx under a path prefix."""

import re
import shutil
import socket
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest

from app.demo import loan_book
from tests.harness.client import BRIEF, CREDIT, Api
from tests.harness.load import Load
from tests.harness.server import ADMIN_KEY, Process, Server, wait_until
from tests.harness.storage import logged_ids, row_counts

DEPLOYMENT = Path(__file__).parents[2] / "docs" / "deployment.md"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
NGINX_FRAME = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
uwsgi_temp_path t; scgi_temp_path t;
%s }
"""


def nginx_config(port, replicas):
    """The one in the manual, with this test's addresses."""
    config = re.search(r"```nginx\n(.*?)```", DEPLOYMENT.read_text(), re.DOTALL)[1]
    for name, replica in zip(("web1", "web2"), replicas, strict=True):
        config = config.replace(f"{name}:8000", replica.url.removeprefix("http://"))
    return NGINX_FRAME % config.replace("listen 8080", f"listen 127.0.0.1:{port}")


def answers(api):
    with suppress(httpx.TransportError):
        return api.get("/readyz").is_success
    return False


@contextmanager
def running_cluster(tmp_path, postgres):
    if not NGINX:
        pytest.skip("nginx is not installed")
    database_url = postgres.new_database()
    with ExitStack() as stack:
        folders = [tmp_path / name for name in ("web1", "web2", "worker1", "worker2")]
        for folder in folders:
            folder.mkdir()
        replicas = [
            stack.enter_context(Server(at, database_url, "--no-worker", root_path="/loanleaf"))
            for at in folders[:2]
        ]
        workers = [
            stack.enter_context(Process(at, database_url, "worker", job_slots=1, job_lease_seconds=5))
            for at in folders[2:]
        ]
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (tmp_path / "nginx.conf").write_text(nginx_config(port, replicas))
        stack.enter_context(
            Process(tmp_path, None, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr", command=NGINX)
        )
        api = stack.enter_context(Api(url := f"http://127.0.0.1:{port}/loanleaf", ADMIN_KEY))
        wait_until(lambda: answers(api))
        yield SimpleNamespace(url=url, api=api, replicas=replicas, workers=workers)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    with running_cluster(tmp_path_factory.mktemp("cluster"), postgres) as running:
        yield running


@pytest.fixture
def own_cluster(tmp_path, postgres):
    with running_cluster(tmp_path, postgres) as running:
        yield running


def test_changes_hold_on_every_replica_once_answered(cluster):
    api, (first, second) = cluster.api, cluster.replicas
    person = next(loan_book.loans(1))
    api.train(
        api.train_on_loans(200, "loans", model="risk")["dataset"],
        "risk",
        **CREDIT,
        algorithm="knn",
        preset="textbook",
    )
    key = api.ok("POST", "/v1/keys", json={"name": "branch", "role": "scorer"})
    holder = second.client(key["key"])

    assert holder.score("risk", person)["version"] == 1
    first.api.promote("risk", 2)
    assert holder.score("risk", person)["version"] == 2
    first.api.ok("DELETE", f"/v1/keys/{key['id']}")
    assert holder.try_score("risk", person).status_code == 401
    assert second.api.score("risk", person, explain=True)["neighbours"][0]["id"] == person["loan_id"]
    first.api.ok("DELETE", f"/v1/datasets/loans/records/{person['loan_id']}")
    assert second.api.score("risk", person, explain=True)["neighbours"][0]["id"] != person["loan_id"]


def test_every_address_that_the_service_gives_has_the_prefix(cluster):
    api = cluster.api
    assert (
        api.put("/v1/datasets/a?wait=0", content="a,b\n1,2\n").headers["location"]
        == "/loanleaf/v1/datasets/a"
    )
    assert api.read("/openapi.json")["servers"] == [{"url": "/loanleaf"}]
    for page in ("/docs", "/ui", "/ui/sign-in"):
        links = re.findall(r"""(?:href|src|action|url)[=:] ?["'](/[^"']*)""", api.get(page).text)
        assert links
        assert all(link.startswith("/loanleaf/") for link in links), links
        statuses = {link: api.get(link.removeprefix("/loanleaf")).status_code for link in links}
        # The look-up form's address needs the id that the form would send.
        assert statuses.pop("/loanleaf/ui/predictions", 422) == 422
        assert set(statuses.values()) <= {200, 303, 405}, statuses


def test_losing_a_replica_and_a_worker_under_load_loses_nothing(own_cluster):
    api, (lost_worker, worker) = own_cluster.api, own_cluster.workers
    api.train_on_loans(800, "loans", model="risk")
    with Load(own_cluster.url, "risk", callers=8, pause=0.05) as load:
        load.wait_for_more(100)
        for _ in range(4):
            api.post("/v1/models/risk/versions?wait=0", json={"dataset": "loans", **BRIEF})
        wait_until(lambda: any(each["job"] > 2 for each in lost_worker.logged("job_started")))
        lost_worker.kill()
        own_cluster.replicas[0].kill()
        load.wait_for_more(100)
    wait_until(lambda: {each["status"] for each in api.everything("/v1/jobs")} == {"ready"}, 120)
    assert sorted(each["attempts"] for each in api.everything("/v1/jobs")) == [1] * 5 + [2]
    assert row_counts(worker)["artifacts"] == 5
    assert logged_ids(worker) == sorted(load.answers.items())
    assert 500 not in load.statuses


def test_an_id_passes_through_the_proxy_unchanged(cluster):
    api, person = cluster.api, next(loan_book.loans(1))
    model = api.train_on_loans(100)["model"]
    kept = api.score(model, person, "B/7")["id"]
    for application in ("B//7", "B/./7", "B/x/../7", "B%2F7"):
        erased = api.score(model, person, application)["id"]
        api.ok("DELETE", f"/v1/models/{model}/applications/{quote(application, safe='')}")
        assert api.read(f"/v1/predictions/{erased}")["erased_at"]
    api.score(model, person, "B//7")
    api.ok("DELETE", f"/v1/models/{model}/applications/B//7")
    assert api.read(f"/v1/predictions/{kept}")["erased_at"] is None
