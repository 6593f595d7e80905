import random

import pytest
from sqlalchemy import select

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.services.datasets import records
from app.store.tables import log_blocks
from tests.harness.client import BRIEF, CREDIT, QUICK, new_name, refusal
from tests.harness.server import wait_until
from tests.harness.storage import places_holding

MARKED = {"loan_id": "zq/marker-id", "region": "zqmarker-region", "income": 9876543.21, "savings": 0.0918273}
MARKERS = [str(value) for value in MARKED.values()]
MODELS = [("knn", "textbook"), ("knn", "auto"), ("id3", "textbook"), ("id3", "auto"), ("forest", "auto")]


@pytest.fixture
def own_server(start):
    return start()


def everything_about(api, model):
    paths = ["/v1/datasets", f"/v1/models/{model}/versions", f"/v1/models/{model}/predictions?limit=1000"]
    paths += [f"/v1/datasets/{each['name']}/records?limit=1000" for each in api.everything("/v1/datasets")]
    for number in api.read(f"/v1/models/{model}")["versions"]:
        paths += [f"/v1/models/{model}/versions/{number}/{part}" for part in ("report", "tree", "distances")]
        paths.append(f"/v1/models/{model}/schema?version={number}")
    return "".join(api.get(path).text for path in paths)


def assert_no_trace(server, model):
    answers = everything_about(server.api, model)
    assert {
        marker: (marker in answers, places_holding(server, marker)) for marker in MARKERS
    } == dict.fromkeys(MARKERS, (False, []))


@pytest.mark.both_databases
def test_an_erased_record_is_in_no_answer_no_table_and_no_byte(own_server, start):
    api, rows = own_server.api, list(loan_book.loans(300))
    person = rows[150] = rows[150] | MARKED | {"status": "default"}
    api.upload(rows, "loans", id_column="loan_id")
    for algorithm, preset in MODELS:
        api.train(
            "loans",
            "risk",
            **CREDIT,
            algorithm=algorithm,
            preset=preset,
            features=["region", "income", "savings"],
        )
    refusal(api.post("/v1/datasets/loans/records", json=[person]), 422, "duplicate_id")

    def neighbours(client):
        answer = client.score("risk", person, explain=True, dry_run=True)
        return [each["id"] for each in answer["neighbours"]]

    # The replica has the model in a cache of its own, and is not told of the erasure.
    clients = [api, start(own_server.database_url, worker=False).api]
    assert all(person["loan_id"] in neighbours(each) for each in clients)
    assert all(places_holding(own_server, marker) for marker in MARKERS)
    api.ok("DELETE", f"/v1/datasets/loans/records/{person['loan_id']}")

    assert not any(person["loan_id"] in neighbours(each) for each in clients)
    assert_no_trace(own_server, "risk")
    assert api.read("/v1/datasets/loans")["rows"] == 299
    versions = api.everything("/v1/models/risk/versions")
    assert [each["erased_by"] for version in versions[:2] for each in version["erasures"]] == ["admin"] * 2
    assert all(api.score("risk", rows[0], version=each["version"])["warnings"] == [] for each in versions)
    refusal(api.delete(f"/v1/datasets/loans/records/{person['loan_id']}"), 404, "record_not_found")


@pytest.mark.both_databases
def test_an_erased_application_leaves_a_tombstone_and_nothing_else(own_server):
    api, rows = own_server.api, list(loan_book.loans(200, seed=1))
    model = api.train_on_loans(200)["model"]
    person = rows[100] = rows[100] | MARKED
    api.score_batch(model, rows)
    answer = api.score(model, person, person["loan_id"], {"Idempotency-Key": person["loan_id"]})
    api.report_outcomes(model, {row["loan_id"]: row["status"] for row in rows})
    api.ok("POST", f"/v1/models/{model}/datasets", json={"name": "later", "include_original": True})
    api.train("later", model, **CREDIT, algorithm="knn", preset="textbook")
    api.ok(
        "POST",
        f"/v1/models/{model}/datasets",
        json={"name": "latest", "version": 2, "include_original": True},
    )

    api.ok("DELETE", f"/v1/models/{model}/applications/{person['loan_id']}")

    assert_no_trace(own_server, model)
    tombstone = api.read(f"/v1/predictions/{answer['id']}")
    assert (tombstone["decision"], tombstone["applicant"], bool(tombstone["erased_at"])) == (
        answer["decision"],
        None,
        True,
    )
    refusal(api.post(f"/v1/predictions/{answer['id']}/replay"), 410, "erased")
    assert [api.read(f"/v1/datasets/{name}")["rows"] for name in ("later", "latest")] == [399, 399]
    assert api.read(f"/v1/models/{model}/monitoring")["outcomes"]["count"] == 199
    refusal(api.delete(f"/v1/models/{model}/applications/{person['loan_id']}"), 404, "application_not_found")


@pytest.mark.both_databases
def test_erasing_a_record_reaches_the_datasets_that_copied_it(api):
    model = api.train(base := api.upload(list(loan_book.loans(100))), **QUICK)["model"]
    api.score(model, EXAMPLE_APPLICANT, "7")
    api.report_outcomes(model, {"7": "repaid"})
    api.ok("POST", f"/v1/models/{model}/datasets", json={"name": model, "include_original": True})
    api.ok("DELETE", f"/v1/datasets/{base['name']}/records/7")
    ids = [each["id"] for each in api.everything(f"/v1/datasets/{model}/records")]
    assert ids == ["7", *(f"{base['name']}/{number}" for number in range(1, 101) if number != 7)]


@pytest.mark.both_databases
def test_a_replay_that_erasure_has_changed_says_so(api):
    dataset = api.upload("id,x,y\na,1,bad\nb,2,good\nc,3,good\nd,9,bad\ne,10,good\n", id_column="id")
    model = api.train(
        dataset, target="y", bad_labels=["bad"], algorithm="knn", features=["x"], params={"k": 2}
    )["model"]
    answer = api.score(model, {"x": 2.5 - 1})
    api.ok("DELETE", f"/v1/datasets/{dataset['name']}/records/a")
    replay = api.ok("POST", f"/v1/predictions/{answer['id']}/replay")
    assert (replay["same"], replay["changed_by_erasure"], replay["original"]) == (False, True, answer)


@pytest.mark.both_databases
def test_a_training_that_has_read_a_record_since_erased_starts_again(api, monkeypatch):
    def load_then_erase(*arguments, **options):
        table = load_table(*arguments, **options)
        monkeypatch.setattr(records, "load_table", load_table)
        api.ok("DELETE", f"/v1/datasets/{dataset}/records/1")
        return table

    dataset, load_table = api.upload(list(loan_book.loans(200)))["name"], records.load_table
    monkeypatch.setattr(records, "load_table", load_then_erase)
    assert api.train(dataset, **QUICK)["rows"] == 199


@pytest.mark.real_server
def test_a_version_in_training_does_not_keep_an_erased_record(api):
    rows = list(loan_book.loans(1000))
    dataset, model = api.upload(rows, id_column="loan_id")["name"], new_name()
    path = api.post(f"/v1/models/{model}/versions?wait=0", json={"dataset": dataset, **BRIEF}).headers[
        "location"
    ]
    wait_until(lambda: api.read(path)["progress"] > 0)
    api.ok("DELETE", f"/v1/datasets/{dataset}/records/{rows[0]['loan_id']}")
    version = wait_until(lambda: (state := api.read(path))["status"] == "ready" and state)
    assert version["rows"] - len(version["erasures"]) == 999


def test_sqlite_keeps_no_stray_copy_where_it_has_moved_rows_between_pages(start, sqlite_url, tmp_path):
    rng = random.Random(0)
    ids = [f"zq{rng.getrandbits(64):016x}" + "x" * rng.randrange(60) for _ in range(3000)]
    server = start(sqlite_url)
    model = server.api.train_on_loans(100, features=["income"])["model"]
    for start in range(0, len(ids), 100):
        server.api.score_batch(
            model, [{"application_id": each, "income": 1} for each in ids[start : start + 100]]
        )
    server.api.report_outcomes(model, dict.fromkeys(ids, "repaid"))
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("loanleaf.db"))
    # The ids with the most copies in the file are those that a page split has left behind.
    erased = sorted(ids, key=lambda each: stored.count(each[:18].encode()))[-5:]
    for each in erased:
        server.api.ok("DELETE", f"/v1/models/{model}/applications/{each}")
    assert [places_holding(server, each[:18]) for each in erased] == [[]] * 5


def test_sqlite_keeps_no_piece_of_a_compressed_block_that_held_the_person(start, sqlite_url, tmp_path):
    server = start(sqlite_url)
    model = server.api.train_on_loans(100)["model"]
    # Rewriting the blocks moves their neighbours between pages. No id is long enough to be searched for.
    for number, applicant in enumerate(loan_book.applicants(60)):
        server.api.score(model, applicant | {"note": random.Random(number).randbytes(200).hex()}, str(number))
    with server.database() as connection:
        blocks = connection.scalars(select(log_blocks.c.applicants).order_by(log_blocks.c.id)).all()
    for number in random.Random(0).sample(range(60), 20):
        server.api.ok("DELETE", f"/v1/models/{model}/applications/{number}")
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("loanleaf.db*"))
        assert blocks[number][-100:-60] not in stored
    assert sum(block[-100:-60] in stored for block in blocks) >= 35
