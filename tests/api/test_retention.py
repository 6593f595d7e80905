"""A retention period removes what is older, and deletions leave as little behind as an erasure."""

from datetime import timedelta
from unittest.mock import Mock

import pytest
from sqlalchemy import update

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.services import retention
from app.services.audit_log import index
from app.services.jobs.housekeeping import FileGrowth
from app.store import tables
from app.store.types import now
from tests.harness.client import CREDIT, refusal
from tests.harness.server import Server, wait_until
from tests.harness.storage import places_holding, row_counts

MODEL = "/v1/models/risk"
REFER_ALL = {"approve_below": 0, "decline_above": 1}


def applicants(stem, count):
    return [
        EXAMPLE_APPLICANT | {"application_id": f"{stem}-{n}", "remark": f"{stem}-remark"}
        for n in range(count)
    ]


@pytest.fixture
def lender(start, calendar):
    """301 referrals that are 40 days old and 3 of today, one of them for an old application."""
    server = start()
    api = server.api
    api.train_on_loans(100, model="risk")
    api.promote("risk", 1, policy=REFER_ALL)
    old = api.score_batch("risk", applicants("zqold", 300))
    api.score("risk", EXAMPLE_APPLICANT, "again")
    api.report_outcomes("risk", dict.fromkeys(["again", "zqold-0", "zqold-299"], "repaid"))
    api.ok(
        "POST", f"/v1/predictions/{old[0]['id']}/reviews", json={"decision": "approve", "note": "zqold note"}
    )
    calendar.go_to(now() + timedelta(days=40))
    api.score_batch("risk", applicants("new", 2))
    api.score("risk", EXAMPLE_APPLICANT, "again")
    api.report_outcomes("risk", {"new-0": "default"})
    return server


def keep(server, days, **body):
    return server.api.ok("PATCH", MODEL, json={"retain_days": days, **body})


@pytest.mark.both_databases
def test_what_is_older_goes_with_all_that_hangs_on_it(lender):
    api = lender.api
    other = api.train_on_loans(100)["model"]
    api.score(other, EXAMPLE_APPLICANT)
    answer = keep(lender, 30, force=True)
    assert answer["removes"] | {"before": None} == {
        "before": None,
        "predictions": 301,
        "outcomes": 2,
        "reviews": 1,
    }
    assert (answer["predictions_kept"], api.read(MODEL)["retain_days"]) == (3, 30)
    assert retention.is_due(lender.store)
    retention.remove_expired(lender.store)
    assert not retention.is_due(lender.store)
    assert places_holding(lender, "zqold") == []
    left = [(each["application_id"], each["outcome"]) for each in api.everything(f"{MODEL}/predictions")]
    assert left == [("again", "repaid"), ("new-1", None), ("new-0", "default")]
    counts = row_counts(lender)
    assert [counts[name] for name in ("log_index", "referrals", "outcomes", "reviews")] == [3, 3, 2, 0]
    assert len(api.everything(f"/v1/models/{other}/predictions")) == 1


def test_nothing_goes_by_default_on_a_dry_run_or_without_force(lender):
    api = lender.api
    preview = api.ok("PATCH", f"{MODEL}?dry_run=true", json={"retain_days": 30, "force": True})
    assert (preview["dry_run"], preview["removes"]["predictions"]) == (True, 301)
    problem = refusal(api.patch(MODEL, json={"retain_days": 3}), 409, "would_remove_predictions")
    assert "301 of its 304 predictions" in problem["detail"]
    assert problem["removes"]["reviews"] == 1
    for wrong in ({}, *({"retain_days": each} for each in (0, -1, 1.5, "30", True, 10**9))):
        refusal(api.patch(MODEL, json=wrong | {"force": True}), 422)
    refusal(api.patch(f"{MODEL}?dryrun=true", json={"retain_days": 30, "force": True}), 422)
    refusal(lender.client_with_role("analyst").patch(MODEL, json={"retain_days": 90}), 403)
    refusal(api.patch("/v1/models/nothing", json={"retain_days": 90}), 404)
    assert api.read(MODEL)["retain_days"] is None
    assert not retention.is_due(lender.store)
    assert keep(lender, 41)["removes"]["predictions"] == 0
    assert not retention.is_due(lender.store)


def test_lifting_the_period_stops_a_removal_under_way(lender, monkeypatch):
    keep(lender, 30, force=True)
    assert keep(lender, 35)["removes"]["predictions"] == 301
    with monkeypatch.context() as patch:
        patch.setattr(retention, "_pause", lambda started: keep(lender, None))
        retention.remove_expired(lender.store)
    assert len(lender.api.everything(f"{MODEL}/predictions")) == 304 - 250


def test_a_purge_that_was_cut_short_is_done_again(lender, monkeypatch):
    keep(lender, 30, force=True)
    with monkeypatch.context() as patch:
        patch.setattr(retention, "purge", Mock(side_effect=OSError("killed")))
        with pytest.raises(OSError, match="killed"):
            retention.remove_expired(lender.store)
    assert places_holding(lender, "zqold")
    assert retention.is_due(lender.store)
    retention.remove_expired(lender.store)
    assert places_holding(lender, "zqold") == []


@pytest.mark.both_databases
def test_an_indexer_that_read_the_blocks_before_brings_nobody_back(lender, monkeypatch):
    keep(lender, 30, force=True)
    with lender.store.write() as connection:
        connection.execute(update(tables.log_blocks).values(is_indexed=False))
    read_round = index._read_round

    def read_and_be_overtaken(*arguments):
        found = read_round(*arguments)
        monkeypatch.setattr(index, "_read_round", read_round)
        retention.remove_expired(lender.store)
        return found

    monkeypatch.setattr(index, "_read_round", read_and_be_overtaken)
    lender.index_log()
    assert places_holding(lender, "zqold") == []
    assert row_counts(lender)["log_index"] == 3


def test_a_dataset_from_the_log_is_named_kept_and_still_open_to_erasure(lender):
    api = lender.api
    api.ok("POST", f"{MODEL}/datasets", json={"name": "later"})
    assert keep(lender, 30, force=True)["datasets_kept"] == ["later"]
    retention.remove_expired(lender.store)
    assert api.read("/v1/datasets/later")["rows"] == 4
    api.ok("DELETE", f"{MODEL}/applications/zqold-299")
    assert places_holding(lender, "zqold-299") == []
    api.ok("DELETE", "/v1/datasets/later")
    assert places_holding(lender, "zqold") == []


def test_the_worker_applies_the_period(lender, tmp_path, calendar):
    keep(lender, 30, force=True)
    with Server(tmp_path, lender.database_url, env=calendar.env) as server:
        wait_until(lambda: server.logged("retention_applied"))
    assert len(lender.api.everything(f"{MODEL}/predictions")) == 3


@pytest.mark.both_databases
def test_a_deleted_version_model_or_dataset_is_in_no_table_and_no_byte(start):
    server = start()
    api = server.api
    rows = [
        row | {"loan_id": f"zqid-{n}", "region": f"zqtown{n % 3}"}
        for n, row in enumerate(loan_book.loans(600))
    ]
    api.upload(rows, "loans", id_column="loan_id")
    api.train_on_loans(100, model="risk")
    for model in ("risk", "other"):
        api.train("loans", model, **CREDIT, algorithm="knn", preset="textbook", features=["region", "income"])
    api.ok("DELETE", f"{MODEL}/versions/2")
    api.ok("DELETE", "/v1/models/other")
    assert places_holding(server, '"coders"') == []
    assert places_holding(server, "zqid-")
    api.ok("DELETE", "/v1/datasets/loans")
    assert places_holding(server, "zqid-") == places_holding(server, "zqtown") == []


def test_a_purge_is_due_once_after_a_bulk_load_has_ended(tmp_path):
    database, growth = Mock(file=tmp_path / "loanleaf.db"), FileGrowth()

    def is_due_at(megabytes):
        with database.file.open("ab") as file:
            file.truncate(megabytes * 2**20)
        return growth.has_settled(database)

    assert [size for size in (1, 2, 30, 60, 61, 62, 63) if is_due_at(size)] == [61]
