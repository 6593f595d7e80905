"""One flipped bit in a log block: the block is named, the rest is served, and erasure finishes."""

import csv
import io
import json
from datetime import timedelta

import pytest

from app.services import retention
from app.services.audit_log import index
from app.store.tables import log_blocks
from app.store.types import now
from tests.harness.client import refusal
from tests.harness.storage import places_holding, row_counts

MODEL = "/v1/models/risk"
COLUMNS = [column.name for column in log_blocks.c if column.name not in ("is_indexed", "formats")]
STEMS = ("first", "zqhurt", "last")


def flip(server, block_id, column, bit=1, at=None):
    """Flips a bit of the stored value, by default in its middle."""
    with server.store.write() as connection:
        mark, chosen = "?" if server.store.file else "%s", f"WHERE id = '{block_id}'"
        value = connection.exec_driver_sql(f"SELECT {column} FROM log_blocks {chosen}").scalar()
        if isinstance(value, int):
            value ^= 2
        else:
            content = bytearray(value.encode() if isinstance(value, str) else value)
            content[len(content) // 2 if at is None else at] ^= bit
            if isinstance(value, str) and bit == 0x80:
                mark, value = "CAST(? AS TEXT)", bytes(content)
            else:
                value = content.decode() if isinstance(value, str) else bytes(content)
        connection.exec_driver_sql(f"UPDATE log_blocks SET {column} = {mark} {chosen}", (value,))


def lender(start, indexed=True):
    """A server with three blocks of four predictions, and the id of the middle one."""
    server = start()
    api = server.api
    for _ in range(3):  # so that a flipped version is one that exists
        api.train_on_loans(60, model="risk", features=["income"])
    rows = [[{"application_id": f"{stem}-{n}", "income": 1000 * n} for n in range(4)] for stem in STEMS]
    answers = [api.score_batch("risk", each) for each in rows]
    if indexed:
        api.report_outcomes("risk", {row["application_id"]: "repaid" for each in rows for row in each})
    api.ok("DELETE", f"{MODEL}/applications/zqhurt-3")
    return server, answers[1][0]["id"]


def assert_the_rest_is_served(api, block_id):
    page = api.read(f"{MODEL}/predictions")
    assert (len(page["items"]), page["damaged_blocks"]) == (8, [block_id])
    export = api.get(f"{MODEL}/predictions/export")
    *lines, last = map(json.loads, export.text.splitlines())
    assert (len(lines), last["id"], last["error"]["code"]) == (8, block_id, "log_damaged")
    *rows, last = csv.DictReader(io.StringIO(api.get(f"{MODEL}/predictions/export?format=csv").text))
    assert len(rows) == 8
    assert block_id in last["error"]


def assert_reports_name_it(api, block_id):
    backtest = api.ok("POST", f"{MODEL}/backtests", json={})
    assert (backtest["applications"], backtest["damaged_blocks"]) == (8, [block_id])
    dataset = api.ok("POST", f"{MODEL}/datasets", json={"name": "later"})
    assert dataset["rows"] == 8
    assert block_id in dataset["warnings"][0]["detail"]


def assert_erasure_finishes(server):
    for number in range(3):
        server.api.ok("DELETE", f"{MODEL}/applications/zqhurt-{number}")
        assert places_holding(server, f"zqhurt-{number}") == []


def assert_damage_is_borne(start, column, bit):
    server, block_id = lender(start)
    flip(server, block_id, column, bit)
    api = server.api
    assert_the_rest_is_served(api, block_id)
    assert_reports_name_it(api, block_id)
    assert api.read(f"{MODEL}/predictions", application_id="zqhurt-1")["damaged_blocks"] == [block_id]
    assert api.read(f"{MODEL}/predictions", application_id="last-1")["damaged_blocks"] == []
    for call in (api.get(f"/v1/predictions/{block_id}"), api.post(f"/v1/predictions/{block_id}/replay")):
        assert block_id in refusal(call, 409, "log_damaged")["detail"]
    assert_erasure_finishes(server)
    assert_the_rest_is_served(api, block_id)


@pytest.mark.parametrize("column", [each for each in COLUMNS if each != "id"])
def test_a_flipped_bit_in_any_column_is_borne(start, column):
    assert_damage_is_borne(start, column, 1)


def test_text_that_is_no_longer_utf8_is_borne(start):
    assert_damage_is_borne(start, "application_ids", 0x80)


@pytest.mark.parametrize("column", ["traces", "answers"])
def test_either_kind_of_column_on_both_databases(start, new_database, column):
    assert_damage_is_borne(start, column, 1)


@pytest.mark.parametrize("bit", [1, 0x40, 0x80])
def test_a_damaged_id_is_borne(start, bit):
    server, block_id = lender(start)
    flip(server, block_id, "id", bit, at=22)
    page = server.api.read(f"{MODEL}/predictions")
    assert (len(page["items"]), len(page["damaged_blocks"])) == (8, 1)
    assert_reports_name_it(server.api, block_id)
    server.api.ok("DELETE", f"{MODEL}/applications/zqhurt-0")
    assert b"zqhurt-0" not in server.store.file.read_bytes()


@pytest.mark.both_databases
def test_a_block_that_is_damaged_before_it_is_indexed_holds_up_no_other(start):
    server, block_id = lender(start, indexed=False)
    flip(server, block_id, "application_ids", at=4)
    server.index_log()
    assert not index.is_behind(server.store)
    server.api.report_outcomes("risk", {f"{stem}-{n}": "repaid" for stem in STEMS for n in range(4)})
    assert_reports_name_it(server.api, block_id)
    server.api.ok("DELETE", f"{MODEL}/applications/last-0")
    assert places_holding(server, "zqhurt-0"), "erasing someone else leaves the block as it is"
    server.api.ok("DELETE", f"{MODEL}/applications/zqhurt-0")
    assert places_holding(server, "zqhurt") == []


def test_a_prediction_in_a_damaged_block_can_be_erased_by_its_id(start):
    server, block_id = lender(start)
    server.api.ok("POST", f"{MODEL}/datasets", json={"name": "later"})
    flip(server, block_id, "applicants")
    server.api.ok("DELETE", f"/v1/predictions/{block_id}")
    assert places_holding(server, "zqhurt-0") == []


@pytest.mark.both_databases
def test_retention_removes_a_damaged_block(start, calendar):
    server, block_id = lender(start)
    flip(server, block_id, "application_ids")
    calendar.go_to(now() + timedelta(days=2))
    server.api.ok("PATCH", MODEL, json={"retain_days": 1, "force": True})
    retention.remove_expired(server.store)
    assert places_holding(server, "zqhurt") == []
    assert [row_counts(server)[name] for name in ("log_blocks", "log_index", "outcomes")] == [0, 0, 0]
