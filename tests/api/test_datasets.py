import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.demo import loan_book
from tests.data import public_file
from tests.harness.client import QUICK, as_csv, new_name, refusal
from tests.harness.server import wait_until
from tests.harness.storage import row_counts

FILES = next((Path(__file__).parents[1] / "importing").rglob("clean.csv")).parent
SMALL = "ref,amount,home,status\nL1,100,rent,good\nL/2,250.5,own,bad\nL3,,Rent ,good\n"


def records(api, dataset):
    return api.everything(f"/v1/datasets/{dataset['name']}/records", limit=2)


@pytest.mark.both_databases
def test_a_dataset_describes_its_columns_and_lists_its_records(api):
    dataset = api.upload(SMALL, id_column="ref")
    assert (dataset["status"], dataset["rows"], dataset["id_column"]) == ("ready", 3, "ref")
    amount, home = dataset["columns"][1:3]
    assert [amount[field] for field in ("type", "missing", "distinct", "min", "max")] == [
        "number",
        1,
        2,
        100,
        250.5,
    ]
    assert (home["type"], home["distinct"]) == ("category", 2)
    assert [(each["id"], each["values"]["amount"]) for each in records(api, dataset)] == [
        ("L1", 100),
        ("L/2", 250.5),
        ("L3", None),
    ]
    assert dataset in api.everything("/v1/datasets")


@pytest.mark.both_databases
def test_without_an_id_column_records_are_numbered(api):
    assert [each["id"] for each in records(api, api.upload(SMALL))] == ["1", "2", "3"]


@pytest.mark.both_databases
def test_the_same_content_again_is_fine_and_other_content_is_a_conflict(api):
    path = f"/v1/datasets/{new_name()}"
    assert [api.put(path, content=SMALL).status_code for _ in range(2)] == [201, 200]
    refusal(api.put(path, content=SMALL + "L4,1,own,bad\n"), 409, "dataset_exists")
    refusal(api.put(path, content=SMALL, params={"id_column": "ref"}), 409, "dataset_exists")


@pytest.mark.both_databases
def test_uploads_that_race_for_a_name_make_one_dataset(api):
    path = f"/v1/datasets/{new_name()}"
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda _: api.put(path, content=SMALL).status_code, range(6)))
    assert statuses == [200] * 5 + [201]


@pytest.mark.parametrize("file", ["european.csv", "report.csv", "unicode_text.txt", "workbook.xlsx"])
def test_files_as_people_save_them_store_the_same_records(api, file):
    def stored(name):
        return json.dumps(records(api, api.upload(FILES / name, id_column="ref"))).lower()

    assert stored(file) == stored("clean.csv")


@pytest.mark.parametrize("content", ["z,a\nx\0y,1\n", '[{"z": "x\\u0000y", "a": 1}]'], ids=["csv", "json"])
@pytest.mark.both_databases
def test_both_databases_give_back_a_nul_and_the_order_of_columns_alike(api, content):
    (record,) = records(api, api.upload(content, id_column="z"))
    assert (record["id"], list(record["values"].items())) == ("x\ufffdy", [("z", "x\ufffdy"), ("a", 1)])


@pytest.mark.both_databases
def test_options_reach_the_reader(api):
    refused = refusal(
        api.put(f"/v1/datasets/{new_name()}", content=(FILES / "one_typo.csv").read_bytes()), 422
    )
    assert all(part in refused["detail"] for part in ("18", "income", "12O0"))
    assert api.upload(FILES / "one_typo.csv", missing="12O0")["columns"][1]["missing"] == 1
    assert api.upload(SMALL, type="amount:category")["columns"][1]["type"] == "category"
    refusal(
        api.put(f"/v1/datasets/{new_name()}", content=SMALL, params={"id_colum": "ref"}),
        422,
        "invalid_request",
    )


@pytest.mark.both_databases
def test_a_refused_file_leaves_nothing_behind(start):
    server = start(max_upload_bytes=100_000, max_rows=50)
    before = row_counts(server)
    for content, status in [
        ((FILES / "open_quote.csv").read_bytes(), 422),
        (b"", 422),
        (b"a,b\n" + b"1,2\n" * 51, 422),
        (gzip.compress(b"a,b\n" + b"1" * 10**7), 422),
        (b"x" * 100_001, 413),
        (iter([b"x" * 60_000] * 2), 413),
    ]:
        refusal(server.api.put("/v1/datasets/refused", content=content), status)
        refusal(server.api.get("/v1/datasets/refused"), 404)
    assert row_counts(server) == before
    assert server.api.upload(SMALL, "refused")["rows"] == 3


@pytest.mark.both_databases
def test_a_caller_that_does_not_wait_is_told_where_to_poll(api):
    def polled(content):
        response = api.put(path, content=content, params={"wait": 0})
        assert (response.status_code, response.headers["location"]) == (202, path)
        return wait_until(lambda: (state := api.read(path))["status"] in ("ready", "failed") and state)

    path = f"/v1/datasets/{new_name()}"
    assert "line 3" in polled((FILES / "open_quote.csv").read_bytes())["error"]["detail"].lower()
    assert polled(SMALL)["progress"] == 1


@pytest.mark.both_databases
def test_an_append_adds_all_of_a_file_or_none(api):
    dataset = api.upload(SMALL, id_column="ref")
    path = f"/v1/datasets/{dataset['name']}/records"
    grown = api.ok("POST", path, json=[{"STATUS": "bad", "home": "boat", "amount": 900, "ref": "L4"}])
    assert (grown["rows"], grown["columns"][1]["max"], grown["columns"][2]["distinct"]) == (4, 900, 3)
    refusal(
        api.post(path, content="ref,amount,home,status\nL5,1,own,bad\nL1,2,own,bad\n"), 422, "duplicate_id"
    )
    refusal(api.post(path, content="ref,amount,home,status\nL5,lots,own,bad\n"), 422)
    assert [each["id"] for each in records(api, dataset)] == ["L1", "L/2", "L3", "L4"]


@pytest.mark.both_databases
def test_appends_that_arrive_together_all_land(api):
    dataset = api.upload(SMALL)
    path = f"/v1/datasets/{dataset['name']}/records"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: api.ok("POST", path, content=SMALL), range(4)))
    assert [each["id"] for each in records(api, dataset)] == [str(number) for number in range(1, 16)]


@pytest.mark.both_databases
def test_a_version_is_trained_on_the_records_of_the_time_it_was_asked_for(api):
    rows = list(loan_book.loans(300))
    name, model = api.upload(rows[:200])["name"], new_name()
    asked = api.post(f"/v1/models/{model}/versions", json={"dataset": name, **QUICK}, params={"wait": 0})
    api.ok("POST", f"/v1/datasets/{name}/records", content=as_csv(rows[200:]))
    assert wait_until(lambda: api.read(asked.headers["location"])["rows"]) == 200
    assert api.train(name, model, **QUICK)["rows"] == 300


@pytest.mark.both_databases
def test_a_dataset_cannot_be_deleted_from_under_its_versions(api):
    version = api.train_on_loans(100)
    path = f"/v1/datasets/{version['dataset']}"
    refusal(api.delete(path), 409, "dataset_in_use")
    api.ok("DELETE", f"/v1/models/{version['model']}")
    api.ok("DELETE", path)
    refusal(api.get(path), 404, "dataset_not_found")
    assert api.upload(SMALL, version["dataset"])["rows"] == 3


def test_a_form_upload_is_told_to_send_the_file_itself(api):
    assert "curl -T" in refusal(api.put(f"/v1/datasets/{new_name()}", files={"file": SMALL}), 422)["detail"]


@pytest.mark.parametrize(
    ("dialect", "file", "target", "bad", "rows"),
    [
        ("sqlite", "german_credit.csv", "class", "bad", 1000),
        ("postgres", "german_credit.csv", "class", "bad", 1000),
        ("sqlite", "taiwan_default.csv", "default_payment_next_month", "1", 2000),
        pytest.param(
            "sqlite", "taiwan_default.csv", "default_payment_next_month", "1", 30_000, marks=pytest.mark.soak
        ),
    ],
    indirect=["dialect"],
)
def test_real_files_score_the_same_alone_in_a_batch_and_after_a_restart(start, file, target, bad, rows):
    def answers():
        return [
            [each["probability_bad"] for each in server.api.score_batch("risk", sample, version=number)]
            for number in (1, 2)
        ]

    lines = public_file(file).read_bytes().splitlines(keepends=True)
    sample = b"".join(lines[:201])
    server = start()
    server.api.upload(b"".join(lines[: rows + 1]), "loans")
    for algorithm in ("id3", "knn"):
        server.api.train(
            "loans", "risk", target=target, bad_labels=[bad], algorithm=algorithm, preset="textbook"
        )
    first = answers()
    applicants = [each["values"] for each in server.api.read("/v1/datasets/loans/records", limit=20)["items"]]
    for number, in_batch in enumerate(first, 1):
        assert [
            server.api.score("risk", each, version=number)["probability_bad"] for each in applicants
        ] == in_batch[:20]
    server.stop()
    server = start(server.database_url)
    assert answers() == first
