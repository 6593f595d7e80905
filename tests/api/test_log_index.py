"""The log is stored in blocks and indexed later. Neither may show in what is read from it."""

import random
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import text

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.services.audit_log import index
from app.settings import Settings
from app.store.database import Database
from tests.harness.client import CREDIT, refusal
from tests.harness.server import wait_until
from tests.harness.storage import is_indexing, places_holding

pytestmark = pytest.mark.both_databases

LOG = "/v1/models/risk/predictions"


@pytest.fixture
def unindexed(start):
    """In process, nothing is indexed unless a call needs it."""
    server = start()
    server.api.train_on_loans(300, model="risk")
    return server


def test_a_batch_with_gaps_is_read_back_whole_across_blocks(api, model):
    rows = list(loan_book.loans(1300, seed=1))
    for at in (0, 249, 250, *range(500, 750), 1299):
        rows[at] = rows[at] | {"income": "lots"}
    answers = [each for each in api.score_batch(model, rows) if "error" not in each]
    path = f"/v1/models/{model}/predictions"
    listed = api.everything(path, limit=124)[::-1]
    assert [(each["id"], each["score"]) for each in listed] == [
        (each["id"], each["score"]) for each in answers
    ]
    for each in (listed[0], listed[247], listed[248], listed[-1]):
        assert api.read(f"/v1/predictions/{each['id']}") == each
        assert api.everything(path, application_id=each["application_id"]) == [each]
    for absent in (f"{listed[0]['id'][:-6]}{row:06x}" for row in (0, 1, 250, 501, 1301)):
        refusal(api.get(f"/v1/predictions/{absent}"), 404)


def test_an_application_is_found_before_and_after_it_is_indexed(unindexed):
    def found():
        return {
            name: [each["id"] for each in api.everything(LOG, application_id=name)]
            for name in [*names, "", "a_"]
        }

    api, names = unindexed.api, ["a", "A", "ab", "a%", 'ü"\\,', "null"]
    expected = {name: [api.score("risk", EXAMPLE_APPLICANT, name)["id"]] for name in names} | {
        "": [],
        "a_": [],
    }
    api.score("risk", EXAMPLE_APPLICANT)
    assert (found(), is_indexing(unindexed)) == (expected, True)
    assert api.read("/v1/models/risk/monitoring")["predictions"] == 7
    assert (found(), is_indexing(unindexed)) == (expected, False)
    expected["a"].insert(0, api.score("risk", EXAMPLE_APPLICANT, "a")["id"])
    assert found() == expected


@pytest.mark.real_server
def test_a_worker_indexes_the_log_unasked(server, api, model):
    api.score_batch(model, loan_book.applicants(10))
    assert wait_until(lambda: not is_indexing(server))


def test_indexing_outlasts_erasures_and_brings_nobody_back(unindexed):
    api, names = unindexed.api, ["zq-a", "zq-b", "zq-c", "zq-d"]
    remaining = names.copy()

    class Interrupted(Database):
        def for_heavy_writing(self, durable):
            return self

        @contextmanager
        def write(self):
            if remaining:
                api.ok("DELETE", f"/v1/models/risk/applications/{remaining.pop()}")
            with super().write() as connection:
                yield connection

    # The first row fails, so that a prediction's place in the block is not its row.
    rows = [EXAMPLE_APPLICANT | {"application_id": name} for name in ["zq-failed", *names]]
    api.score_batch("risk", [rows[0] | {"debt_ratio": "lots"}, *rows[1:]])
    with closing(Interrupted(Settings(database_url=unindexed.database_url))) as database:
        index.catch_up_all(database)
    assert not is_indexing(unindexed)
    assert [name for name in names if "log_index" in places_holding(unindexed, name)] == remaining != []


def test_a_log_that_cannot_be_indexed_holds_up_no_other_model(unindexed):
    api = unindexed.api
    api.score("risk", EXAMPLE_APPLICANT, "refused")
    with unindexed.database() as connection:
        connection.execute(
            text("ALTER TABLE log_index ADD COLUMN a TEXT CHECK (application_id <> 'refused')")
        )
    # It comes after `risk` by id and by name.
    api.score(api.train_on_loans(100, model="second")["model"], EXAMPLE_APPLICANT, "zq-other")
    unindexed.index_log()
    assert "log_index" in places_holding(unindexed, "zq-other")
    assert unindexed.logged("indexing_failed")


def test_the_widest_model_indexes_the_longest_id(api):
    """Together they are more than Postgres allows in an entry of an index."""
    rng = random.Random(0)
    rows = [
        {f"c{column}": rng.choice("abcdefghij") for column in range(1990)} | {"status": status}
        for status in ["repaid", "default"] * 10
    ]
    model = api.train(api.upload(rows), **CREDIT, preset="textbook")["model"]
    application_id = "".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(200))
    api.score(model, rows[0], application_id)
    assert api.read(f"/v1/models/{model}/monitoring")["predictions"] == 1
