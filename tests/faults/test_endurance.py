"""Ten minutes of everything at once."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import CREDIT
from tests.harness.load import Load
from tests.harness.server import Server

MINUTES = 10


def analysts_round(api, number):
    rows, model = list(loan_book.loans(500, seed=number)), "/v1/models/risk"
    api.score_batch("risk", rows)
    api.report_outcomes("risk", {row["loan_id"]: row["status"] for row in rows})
    api.read(f"{model}/monitoring")
    api.read(f"{model}/predictions", decision="decline")
    api.ok("DELETE", f"{model}/applications/{rows[0]['loan_id']}")
    api.promote("risk", number % 3 + 1)
    version = api.train(api.upload(rows), **CREDIT, algorithm=("id3", "knn")[number % 2])
    api.score(version["model"], EXAMPLE_APPLICANT, dry_run=True)
    assert api.get(f"/ui/models/{version['model']}/versions/1").is_success
    api.ok("DELETE", f"/v1/models/{version['model']}")
    api.ok("DELETE", f"/v1/datasets/{version['dataset']}")
    assert api.try_score("risk", {"income": "lots"}).status_code == 422


@pytest.mark.soak
def test_a_mixed_load_leaves_memory_flat_and_meets_no_server_error(tmp_path, database_url):
    def analyse():
        number = 0
        while time.monotonic() < deadline:
            analysts_round(server.api, number := number + 1)
        return number

    # A small model cache is full early, so that what grows after that is a leak.
    with Server(tmp_path, database_url, model_cache_mb=32) as server:
        server.api.upload(list(loan_book.loans(3000)), "loans", id_column="loan_id")
        for algorithm in ("id3", "knn", "forest"):
            server.api.train("loans", "risk", **CREDIT, algorithm=algorithm)
        lasting = [psutil.Process(each["pid"]) for each in server.logged("process_started")]
        deadline, sizes = time.monotonic() + MINUTES * 60, []
        with (
            Load(server.url, "risk", 4) as keyed,
            Load(server.url, "risk", 4, keyed=False) as plain,
            ThreadPoolExecutor(1) as pool,
        ):
            rounds = pool.submit(analyse)
            for _ in range(MINUTES):
                wait([rounds], 60)  # a failed round ends the test at once
                sizes.append(round(sum(each.memory_info().rss for each in lasting) / 2**20))
        print(f"{rounds.result()} rounds, replies {dict(keyed.statuses + plain.statuses)}, MB {sizes}")
        assert list(keyed.statuses + plain.statuses) == [200]
        assert max(each["status"] for each in server.logged("request")) < 500
    assert sizes[-1] <= 1.05 * sizes[MINUTES // 2 - 1]
