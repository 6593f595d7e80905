"""Processes are killed outright, and nothing is lost or left half done."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import BRIEF, CREDIT, QUICK, as_csv, refusal
from tests.harness.load import Load
from tests.harness.server import Process, Server, is_gone, wait_until
from tests.harness.storage import count_rows, logged_ids

# Enough that an import or a batch can be caught half done.
ROWS = 20_000


@pytest.fixture
def own(tmp_path, empty_url):
    with Server(tmp_path, empty_url, job_lease_seconds=2) as server:
        yield server


@pytest.fixture
def web(tmp_path, empty_url, start):
    """A server with two versions of `risk` and no worker, so that it starts sooner."""
    with start(empty_url) as trainer:
        trainer.api.train_on_loans(300, "loans", model="risk")
        trainer.api.train("loans", "risk", **QUICK)
    with Server(tmp_path, empty_url, "--no-worker") as server:
        yield server


@pytest.fixture(scope="module")
def large_file():
    return as_csv(list(loan_book.loans(ROWS)))


def restart(server):
    server.kill()
    server.start()


def when_ended(api, path):
    return wait_until(lambda: (state := api.read(path))["status"] in ("ready", "failed") and state, 120)


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.soak)])
@pytest.mark.both_databases
def test_every_answered_prediction_is_in_the_log_once(own, kills):
    rng, model = random.Random(0), own.api.train_on_loans(300)["model"]
    with Load(own.url, model, 16) as keyed, Load(own.url, model, 16, keyed=False) as plain:
        for kill in range(kills + 1):
            if kill:
                restart(own)
            plain.wait_for_more(rng.randrange(20, 100))
            keyed.wait_for_more(rng.randrange(20, 100))
    for load in (keyed, plain):
        logged = [each for each in logged_ids(own) if each[0].startswith(load.prefix)]
        answered = sorted(load.answers.items())
        print(f"{kills} kills: {len(answered)} answered, {len(logged)} logged, replies {dict(load.statuses)}")
        assert load.statuses.keys() == {200, None}
        # Without a key, a prediction can be stored just before its answer is cut off.
        assert logged == answered if load is keyed else set(logged) >= set(answered)


@pytest.mark.both_databases
def test_a_large_batch_that_was_cut_off_is_completed_by_its_retry(web, large_file):
    key = {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(1) as pool:
        cut_off = pool.submit(web.api.score_batch, "risk", large_file, key)
        wait_until(lambda: count_rows(web, "log_blocks"))
        restart(web)
    assert isinstance(cut_off.exception(), httpx.TransportError)
    answers = web.api.score_batch("risk", large_file, key)
    assert logged_ids(web) == [(each["application_id"], each["id"]) for each in answers]


@pytest.mark.both_databases
def test_an_import_and_an_append_appear_whole_and_resume(own, large_file):
    own.api.put("/v1/datasets/loans?wait=0", content=large_file)
    wait_until(lambda: count_rows(own, "records"))
    restart(own)
    assert own.api.read("/v1/datasets/loans")["rows"] in (0, ROWS)
    assert when_ended(own.api, "/v1/datasets/loans")["rows"] == ROWS

    job = own.api.post("/v1/datasets/loans/records?wait=0", content=large_file).headers["location"]
    wait_until(lambda: count_rows(own, "records") > ROWS)
    assert own.api.read("/v1/datasets/loans/records", cursor=ROWS)["items"] == []
    restart(own)
    assert when_ended(own.api, job)["attempts"] == 2
    assert own.api.read("/v1/datasets/loans")["rows"] == count_rows(own, "records") == 2 * ROWS
    wait_until(lambda: not count_rows(own, "uploads"))


@pytest.mark.both_databases
def test_training_resumes_and_gives_the_model_it_would_have_given(own):
    own.api.upload(list(loan_book.loans(800)), "loans")
    request = {"dataset": "loans", **BRIEF}
    path = own.api.post("/v1/models/risk/versions?wait=0", json=request).headers["location"]
    wait_until(lambda: own.api.read(path)["status"] == "running")
    restart(own)
    resumed = when_ended(own.api, path)
    assert resumed["aliases"] == ["champion"]
    assert sorted(job["attempts"] for job in own.api.everything("/v1/jobs")) == [1, 2]
    assert resumed["artifact_hash"] == own.api.train(model="risk", **request)["artifact_hash"]


@pytest.mark.both_databases
def test_a_job_whose_process_keeps_dying_fails_with_the_cause(own, large_file):
    own.api.put("/v1/datasets/loans?wait=0", content=large_file)
    for attempt in range(3):
        os.kill(wait_until(lambda at=attempt: own.logged("job_started")[at:])[0]["pid"], signal.SIGKILL)
    error = when_ended(own.api, "/v1/datasets/loans")["error"]
    assert (error["code"], "died 3 times" in error["detail"]) == ("job_crashed", True)
    assert own.api.upload("a,b\n1,2\n", "loans")["rows"] == count_rows(own, "records") == 1


def start_long_training(server):
    server.api.upload(list(loan_book.loans(2000)), "loans")
    request = {"dataset": "loans", **CREDIT, "algorithm": "forest", "params": {"trees": 500}}
    return server.api.post("/v1/models/risk/versions?wait=0", json=request).headers["location"]


def trainings_started(server):
    return [each for each in server.logged("job_started") if each["kind"] == "training"]


def test_a_training_whose_process_keeps_dying_fails_and_is_not_promoted(own):
    path = start_long_training(own)
    for attempt in range(3):
        os.kill(wait_until(lambda at=attempt: trainings_started(own)[at:])[0]["pid"], signal.SIGKILL)
    version = when_ended(own.api, path)
    assert (version["error"]["code"], version["aliases"]) == ("job_crashed", [])


@pytest.mark.both_databases
def test_sigterm_hands_a_running_job_back(own, start):
    path = start_long_training(own)
    wait_until(lambda: trainings_started(own))
    assert own.stop() == 0
    assert start(own.database_url, worker=False).api.read(path)["status"] == "queued"


@pytest.mark.both_databases
def test_a_promotion_that_is_cut_off_happened_whole_or_not_at_all(web):
    states = {
        1: web.api.score("risk", EXAMPLE_APPLICANT)["policy"],
        2: {"approve_below": 0.3, "decline_above": 0.4},
    }
    for version, delay in ((2, 0.002), (1, 0.01), (2, 0.1)):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(web.api.promote, "risk", version, policy=states[version])
            time.sleep(delay)
            restart(web)
        answer, last = (
            web.api.score("risk", EXAMPLE_APPLICANT),
            web.api.everything("/v1/models/risk/history")[-1],
        )
        assert (answer["version"], answer["policy"]) == (last["version"], states[last["version"]])


def test_sigterm_finishes_the_requests_in_flight(web, large_file):
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(web.api.score_batch, "risk", large_file)
        wait_until(lambda: count_rows(web, "log_blocks"))
        web.process.terminate()
        assert len(batch.result()) == ROWS
    assert web.process.wait(30) == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_to_the_whole_group_stops_the_server_cleanly(own, stop):
    own.api.score(own.api.train_on_loans(100)["model"], EXAMPLE_APPLICANT)
    children = own.descendants()
    os.killpg(own.process.pid, stop)
    assert own.process.wait(30) == 0
    assert wait_until(lambda: all(map(is_gone, children)), 15)
    assert ("Traceback" in own.output, '"level":"error"' in own.output) == (False, False)


def test_no_child_outlives_its_parent(own, large_file):
    own.api.put("/v1/datasets/loans?wait=0", content=large_file)
    wait_until(lambda: own.logged("job_started"))
    children = own.descendants()
    own.process.kill()
    assert wait_until(lambda: all(map(is_gone, children)), 15)
    assert len(children) >= 5


def test_a_web_process_or_worker_that_dies_is_replaced(own):
    for started in wait_until(lambda: len(both := own.logged("process_started")) == 2 and both):
        os.kill(started["pid"], signal.SIGKILL)
    wait_until(lambda: len(own.logged("process_replaced")) == 2)
    assert own.api.upload("a,b\n1,2\n")["rows"] == 1


def test_a_fork_server_that_dies_is_replaced_with_its_children(own):
    wait_until(lambda: len(own.logged("process_started")) == 2)
    (fork_server,), before = psutil.Process(own.process.pid).children(), own.descendants()
    fork_server.kill()
    wait_until(lambda: len(own.logged("process_replaced")) == 2 and all(map(is_gone, before)))
    assert own.api.upload("a,b\n1,2\n")["rows"] == 1
    assert own.stop() == 0


def test_a_log_writer_that_dies_is_replaced_and_loses_nothing(own):
    (web,) = (each["pid"] for each in own.logged("process_started") if each["role"] == "web")
    with Load(own.url, own.api.train_on_loans(300)["model"], callers=8) as load:
        load.wait_for_more(50)
        for helper in psutil.Process(web).children(recursive=True):
            helper.kill()
        load.wait_for_more(200)
    assert own.logged("log_writer_lost")
    assert load.statuses.keys() <= {200, 503}
    assert logged_ids(own) == sorted(load.answers.items())


def test_without_a_worker_jobs_wait_for_one(start, tmp_path):
    server = start(worker=False)
    assert server.api.put("/v1/datasets/loans?wait=0.3", content="a,b\n1,2\n").json()["status"] == "queued"
    refusal(server.api.get("/v1/datasets/loans/records"), 409, "dataset_not_ready")
    with Process(tmp_path, server.database_url, "worker") as worker:
        assert when_ended(server.api, "/v1/datasets/loans")["rows"] == 1
        assert worker.stop() == 0


@pytest.mark.real_server
@pytest.mark.both_databases
def test_scoring_goes_on_during_a_large_import(server, large_file):
    with Load(server.url, server.api.train_on_loans(300)["model"], 4, keyed=False, pause=0.02) as load:
        assert server.api.upload(large_file)["rows"] == ROWS
    assert list(load.statuses) == [200]


def test_every_process_serves_a_promotion_once_it_is_answered(tmp_path, sqlite_url):
    def served():
        return {
            server.api.score("risk", EXAMPLE_APPLICANT, headers={"Connection": "close"})["version"]
            for _ in range(50)
        }

    with Server(tmp_path, sqlite_url, "--workers", "2") as server:
        server.api.train(server.api.train_on_loans(200, model="risk")["dataset"], "risk", **QUICK)
        assert served() == {1}
        server.api.promote("risk", 2)
        assert served() == {2}
