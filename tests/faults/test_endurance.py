"""Everything at once: scoring under rules, reviews, training, erasures and retention."""

import time
from contextlib import ExitStack
from datetime import timedelta
from itertools import count

import psutil
import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.store.types import now
from tests.harness.calendar import Calendar
from tests.harness.client import CREDIT
from tests.harness.load import Load
from tests.harness.server import Process, Server, wait_until

MODEL = "/v1/models/risk"
POLICY = {
    "rules": [
        {"when": "bureau_score < 560", "then": "decline", "code": "K1", "text": "Your bureau score is low."},
        {"when": "amount > income * 0.2", "then": "refer", "code": "R1", "text": "The loan is large."},
    ]
}
REVIEWS = [
    {"decision": "approve", "note": "The income was confirmed."},
    {"decision": "decline", "note": "The income was not confirmed.", "reasons": ["Income is unverified."]},
]


def analysts_round(api, number, size, training):
    rows = list(loan_book.loans(size, seed=number))
    api.promote("risk", number % 3 + 1, policy=POLICY)
    answers = api.score_batch("risk", rows)
    assert {each["decision"] for each in answers if each["decided_by"] == "rule"} >= {"refer"}
    referred = [each for each in answers if each["decision"] == "refer"]
    for answer, review in zip(referred, REVIEWS * 10, strict=False):
        api.ok("POST", f"/v1/predictions/{answer['id']}/reviews", json=review)
    api.report_outcomes("risk", {row["loan_id"]: row["status"] for row in rows})
    api.read(f"{MODEL}/monitoring")
    api.read(f"{MODEL}/predictions", decision="decline")
    assert api.read(f"{MODEL}/predictions", open=True)["items"]
    api.ok("DELETE", f"{MODEL}/applications/{referred[0]['application_id']}")
    version = api.train(api.upload(rows), **training, algorithm=("id3", "knn")[number % 2])
    api.score(version["model"], EXAMPLE_APPLICANT, dry_run=True)
    assert api.get(f"/ui/models/{version['model']}/versions/1").is_success
    api.ok("DELETE", f"/v1/models/{version['model']}")
    api.ok("DELETE", f"/v1/datasets/{version['dataset']}")
    assert api.try_score("risk", {"income": "lots"}).status_code == 422


def run_mixed_load(folder, database_url, periods, seconds, size, training, **load):
    """Gives the lasting processes' megabytes after each period.

    The clock moves two days a period and the log is kept for one, so each period's log goes during the next.
    """
    calendar, numbers, sizes = Calendar(folder), count(1), []
    with ExitStack() as stack:
        # A small model cache is full early, so that what grows after that is a leak.
        server = stack.enter_context(Server(folder, database_url, env=calendar.env, model_cache_mb=32))
        programs, api = [server], server.api
        api.upload(list(loan_book.loans(6 * size)), "loans", id_column="loan_id")
        for algorithm in ("id3", "knn", "forest"):
            api.train("loans", "risk", **training, algorithm=algorithm)
        api.ok("PATCH", MODEL, json={"retain_days": 1})
        lasting = [psutil.Process(each["pid"]) for each in server.logged("process_started")]
        with (
            Load(server.url, "risk", **load) as keyed,
            Load(server.url, "risk", keyed=False, **load) as plain,
        ):
            for period in range(periods):
                calendar.go_to(today := now() + timedelta(days=2 * period))
                if period == 1:  # a worker looks for what has expired as it starts
                    programs.append(
                        stack.enter_context(Process(folder, database_url, "worker", env=calendar.env))
                    )
                deadline = time.monotonic() + seconds
                analysts_round(api, next(numbers), size, training)
                while time.monotonic() < deadline:
                    analysts_round(api, next(numbers), size, training)
                sizes.append(round(sum(each.memory_info().rss for each in lasting) / 2**20))
            yesterday = (today - timedelta(days=1)).isoformat()
            wait_until(lambda: not api.read(f"{MODEL}/predictions", until=yesterday, limit=1)["items"], 120)
        print(f"{next(numbers) - 1} rounds, replies {dict(keyed.statuses + plain.statuses)}, MB {sizes}")
        assert list(keyed.statuses + plain.statuses) == [200]
        assert max(each["status"] for each in server.logged("request")) < 500
        assert wait_until(lambda: any(each.logged("retention_applied") for each in programs))
        assert not [
            line for each in programs for line in each.output.splitlines() if '"level":"error"' in line
        ]
    return sizes


def test_a_short_mixed_load_meets_no_server_error(tmp_path, empty_url):
    training = {**CREDIT, "features": ["bureau_score", "amount", "income"]}
    run_mixed_load(
        tmp_path, empty_url, periods=2, seconds=0, size=50, training=training, callers=2, pause=0.1
    )


@pytest.mark.soak
def test_a_mixed_load_leaves_memory_flat_and_meets_no_server_error(tmp_path, database_url):
    sizes = run_mixed_load(
        tmp_path, database_url, periods=10, seconds=60, size=500, training=CREDIT, callers=4
    )
    assert sizes[-1] <= 1.05 * sizes[4]
