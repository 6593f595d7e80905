"""Appends and erasures keep a dataset's figures exact without reading its records again."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, update

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.services.datasets import records, value_index
from app.services.jobs import queue, runner
from app.services.models import artifacts
from app.settings import Settings
from app.store import tables
from app.store.database import Database
from tests.faults.test_stored_data import RELEASES, restore
from tests.harness.client import CREDIT, refusal
from tests.harness.storage import places_holding, row_counts

pytestmark = pytest.mark.both_databases


@pytest.fixture
def server(start, monkeypatch):
    monkeypatch.setattr(value_index, "MAX_VALUES_PER_PAGE", 4)
    monkeypatch.setattr(artifacts, "PART_BYTES", 2000)
    return start()


def figures(dataset):
    return {
        each["name"]: [each[key] for key in ("missing", "distinct", "min", "max")]
        for each in dataset["columns"]
    }


def counted_afresh(api, name):
    rows = [each["values"] for each in api.everything(f"/v1/datasets/{name}/records", limit=1000)]
    found = {}
    for column in api.read(f"/v1/datasets/{name}")["columns"]:
        values = [row[column["name"]] for row in rows if row[column["name"]] is not None]
        distinct = {value.lower() for value in values} if column["type"] == "category" else set(values)
        ends = [min(values), max(values)] if column["type"] == "number" and values else [None, None]
        found[column["name"]] = [len(rows) - len(values), len(distinct), *ends]
    return found


def listed_pages(server):
    with server.database() as connection:
        listed = connection.scalars(select(tables.datasets.c.value_index)).all()
    return sum(len(pages) for columns in listed for pages in columns)


def test_the_figures_stay_exact_through_appends_and_erasures(server, monkeypatch):
    api, rng = server.api, random.Random(0)

    def new_rows(count):
        return [
            {
                "id": f"{rng.getrandbits(40):x}" + rng.choice(["", "-long" * 20]),
                "amount": rng.choice([None, 0, rng.randrange(-20, 20), rng.random()]),
                "town": rng.choice([None, "Ayr", "AYR", "Bath", f"town {rng.randrange(9)}"]),
                "note": rng.choice([None, "x" * 100 + str(rng.randrange(9))]),
            }
            for _ in range(count)
        ]

    held = new_rows(20)
    api.upload(held, "loans", id_column="id", type=["town:category", "note:text"])
    monkeypatch.delattr(records, "read")
    for step in range(40):
        if step % 5 == 0 and step < 20:
            refusal(
                api.post("/v1/datasets/loans/records", json=[*new_rows(1), rng.choice(held)]),
                422,
                "duplicate_id",
            )
            api.ok("POST", "/v1/datasets/loans/records", json=(added := new_rows(4)))
            held += added
        else:
            api.ok("DELETE", f"/v1/datasets/loans/records/{held.pop(rng.randrange(len(held)))['id']}")
        dataset = api.read("/v1/datasets/loans")
        assert (dataset["rows"], figures(dataset)) == (len(held), counted_afresh(api, "loans"))
    assert (held, row_counts(server)["value_pages"]) == ([], 0)
    assert api.ok("POST", "/v1/datasets/loans/records", json=new_rows(2))["rows"] == 2


def test_a_numbered_record_answers_only_to_its_own_id(server):
    api = server.api
    api.upload("x,y\n1,a\n2,b\n3,c\n", "plain")
    for wrong in ("02", "0", "4", "\N{ARABIC-INDIC DIGIT TWO}", "9" * 30, "-1"):
        refusal(api.delete(f"/v1/datasets/plain/records/{wrong}"), 404, "record_not_found")
    api.ok("DELETE", "/v1/datasets/plain/records/2")
    refusal(api.delete("/v1/datasets/plain/records/2"), 404, "record_not_found")


def test_an_append_that_is_cut_off_keeps_nothing_of_a_person_erased_meanwhile(start, monkeypatch):
    server = start(worker=False)
    api = server.api
    api.put("/v1/datasets/loans?wait=0&id_column=id", content="id,x\nzq-marker,1\nb,2\n")
    server.run_jobs()
    api.post("/v1/datasets/loans/records?wait=0", json=[{"id": "c", "x": 3}])
    attempt = queue.claim(server.store)
    with monkeypatch.context() as patch:
        # Its records and pages are written, and then the erasure comes.
        succeed = attempt.succeed
        patch.setattr(
            attempt, "succeed", lambda: api.ok("DELETE", "/v1/datasets/loans/records/zq-marker") or succeed()
        )
        runner.run(attempt)
    assert places_holding(server, "zq-marker") == []
    server.run_jobs()
    assert figures(api.read("/v1/datasets/loans")) == {"id": [0, 2, None, None], "x": [0, 2, 2, 3]}
    assert row_counts(server)["value_pages"] == listed_pages(server)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_datasets_of_earlier_releases_take_appends_and_erasures(start, tmp_path, database_url, release):
    restore(release, database_url, tmp_path)
    api = start(database_url).api
    datasets = api.everything("/v1/datasets")
    assert datasets
    for dataset in datasets:
        path = f"/v1/datasets/{dataset['name']}"
        first = api.read(f"{path}/records", limit=1)["items"][0]
        api.ok("DELETE", f"{path}/records/{first['id']}")
        assert figures(api.read(path)) == counted_afresh(api, dataset["name"])
        if database_url.startswith("sqlite"):  # `restore` does not set Postgres's sequences
            api.ok("POST", f"{path}/records", json=[first["values"]])
            assert figures(api.read(path)) == figures(dataset)


def test_a_model_in_parts_is_replaced_whole(server):
    api, rows = server.api, list(loan_book.loans(200))
    rows[7]["loan_id"] = "zq-marker"
    api.upload(rows, "loans", id_column="loan_id")
    api.train("loans", "risk", **CREDIT, algorithm="knn", preset="textbook")
    assert "artifact_parts" in places_holding(server, "zq-marker")
    api.ok("DELETE", "/v1/datasets/loans/records/zq-marker")
    assert places_holding(server, "zq-marker") == []
    assert api.score("risk", rows[7], explain=True, dry_run=True)["neighbours"][0]["distance"] > 0
    with server.database() as connection:
        listed = connection.scalar(select(tables.artifacts.c.part_ids))
        replaces = dict(connection.execute(select(*tables.artifact_parts.c["id", "replaces"])).all())
    assert sorted(listed) == sorted(replaces)
    assert None in replaces.values(), "a part that has not changed is not written again"
    api.ok("DELETE", "/v1/models/risk")
    assert row_counts(server)["artifact_parts"] == 0


@pytest.mark.parametrize("table", [tables.artifacts, tables.artifact_parts], ids=lambda table: table.name)
def test_a_damaged_model_scores_nobody_and_holds_up_no_erasure(server, table):
    api, rows = server.api, list(loan_book.loans(100))
    rows[7]["loan_id"] = "zq-marker"
    api.upload(rows, "loans", id_column="loan_id")
    api.train("loans", "risk", **CREDIT, algorithm="knn", preset="textbook")
    with server.store.write() as connection:
        content = connection.scalar(select(table.c.content).limit(1))
        flipped = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        connection.execute(update(table).filter_by(content=content).values(content=flipped))
    refusal(api.try_score("risk", EXAMPLE_APPLICANT), 409, "artifact_damaged")
    api.ok("DELETE", "/v1/datasets/loans/records/zq-marker")
    assert places_holding(server, "zq-marker") == []
    refusal(api.try_score("risk", EXAMPLE_APPLICANT), 409, "artifact_damaged")


def test_a_large_model_of_an_earlier_release_is_cut_into_parts(start, tmp_path, database_url):
    restore(RELEASES[-1], database_url, tmp_path)
    with closing(Database(Settings(database_url=database_url))) as database, database.write() as connection:
        version_id, content = connection.execute(select(*tables.artifacts.c["version_id", "content"])).first()
        content = b" " * 2**20 + content
        connection.execute(update(tables.artifacts).filter_by(version_id=version_id).values(content=content))
        digest = hashlib.sha256(content).hexdigest()
        connection.execute(update(tables.versions).filter_by(id=version_id).values(artifact_hash=digest))
    server = start(database_url)
    assert artifacts.load(server.store, version_id).profile.features
    assert row_counts(server)["artifact_parts"] == 2


def test_erasures_at_the_same_time_all_hold(server):
    api, rows = server.api, list(loan_book.loans(200))
    for number in range(4):
        rows[40 * number]["loan_id"] = f"zq-marker-{number}"
    api.upload(rows, "loans", id_column="loan_id")
    api.train("loans", "risk", **CREDIT, algorithm="knn", preset="textbook")
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda number: api.ok("DELETE", f"/v1/datasets/loans/records/zq-marker-{number}"), range(4)
            )
        )
    assert places_holding(server, "zq-marker") == []
    assert figures(api.read("/v1/datasets/loans")) == counted_afresh(api, "loans")
    assert len(api.read("/v1/models/risk/versions/1")["erasures"]) == 4
    assert api.score("risk", EXAMPLE_APPLICANT)["decision"]
