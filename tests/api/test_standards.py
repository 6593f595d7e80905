"""Other people's tools, used against the running service."""

import importlib
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import tritonclient.http as triton
from sqlalchemy import Column, Double, Integer, MetaData, Table, Text
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.data import public_file
from tests.harness.client import CREDIT, as_csv, new_name
from tests.harness.server import connection_to


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as connected:
        yield connected


def tensor(name, datatype, values, shape):
    blank = "" if datatype == "BYTES" else np.nan
    array = np.array([blank if value is None else value for value in values], triton_to_np_dtype(datatype))
    return triton.InferInput(name, shape, datatype).set_data_from_numpy(
        array.reshape(shape), binary_data=False
    )


@pytest.mark.parametrize(("shape", "number_type"), [([50], "FP64"), ([50, 1], "FP32")])
@pytest.mark.real_server
def test_tritonclient_scores_through_the_same_path_and_log(server, api, client, model, shape, number_type):
    key = {"Authorization": f"Bearer {server.client_with_role('scorer').key}"}
    assert (
        client.is_server_live(key),
        client.is_server_ready(key),
        client.is_model_ready(model, headers=key),
    ) == (True,) * 3
    rows = list(loan_book.loans(50, seed=1))
    inputs = [
        tensor(
            each["name"],
            each["datatype"].replace("FP64", number_type),
            [row[each["name"]] for row in rows],
            shape,
        )
        for each in client.get_model_metadata(model, headers=key)["inputs"]
    ]
    inputs.append(tensor("application_id", "BYTES", [row["loan_id"] for row in rows], shape))
    result = client.infer(model, inputs, headers=key, request_id="r1")
    expected = api.score_batch(model, rows, dry_run=True)
    for field in ("decision", "probability_bad", "score", "application_id"):
        assert result.as_numpy(field).tolist() == [each[field] for each in expected]
    assert list(map(json.loads, result.as_numpy("reasons"))) == [each["reasons"] for each in expected]
    assert api.read(f"/v1/predictions/{result.as_numpy('id')[0]}")["caller"] == "scorer"
    assert result.get_response()["id"] == "r1"


@pytest.mark.real_server
def test_the_inference_protocol_has_its_own_errors_and_stores_no_part_of_a_failure(api, client, model):
    def failure(inputs, headers):
        with pytest.raises(InferenceServerException) as caught:
            client.infer(model, inputs, headers=headers)
        return caught.value.status(), caught.value.message()

    key = {"Authorization": f"Bearer {api.key}"}
    columns = {name: [str(value)] * 2 for name, value in EXAMPLE_APPLICANT.items()} | {
        "income": ["1", "lots"]
    }
    inputs = [tensor(name, "BYTES", values, [2]) for name, values in columns.items()]
    assert failure(inputs, {})[0] == "401"
    status, message = failure(inputs, key)
    assert (status, message.startswith("Row 2: `income`")) == ("400", True)
    binary = triton.InferInput("income", [1], "FP64").set_data_from_numpy(np.array([1.0]))
    assert "binary_data=False" in failure([binary], key)[1]
    assert api.read(f"/v1/models/{model}/predictions")["items"] == []


def awkward_loans():
    names = {"home": 'select "home"', "income": "it's 100% :income", "purpose": "R&D <purpose>"}
    odd = {"rent": 'R&D "west" <2y\\', "own": "it's", "car": "=1+1"}
    return [
        {names.get(name, name): odd.get(value, value) for name, value in row.items()}
        for row in loan_book.loans(3000)
    ]


def assert_sql_agrees(api, urls, loans, **training):
    """On each of these databases, the exported SQL gives the service's own probabilities."""
    dataset = api.upload(loans)
    version = api.train(dataset, **training)
    types = {each["name"]: each["type"] for each in dataset["columns"] if each["name"] in version["features"]}
    stored = api.everything(f"/v1/datasets/{dataset['name']}/records", limit=1000)
    rows = [{name: each["values"][name] for name in types} for each in stored]
    for name, kind in types.items():
        rows += [
            row | {name: odd}
            for row in rows[:20]
            for odd in (None, -1.0 if kind == "number" else "never seen")
        ]
    expression = api.get(f"/v1/models/{version['model']}/versions/1/export", params={"format": "sql"}).text
    columns = [
        Column(name, Double if kind == "number" else Text, key=f"c{at}")
        for at, (name, kind) in enumerate(types.items())
    ]
    table = Table("applicants", MetaData(), Column("place", Integer), *columns, prefixes=["TEMPORARY"])
    expected = [
        each["probability_bad"] for each in api.score_batch(version["model"], json.dumps(rows), dry_run=True)
    ]
    for url in urls:
        with connection_to(url) as connection:
            table.create(connection)
            connection.execute(
                table.insert(),
                [dict(zip(table.c.keys(), [at, *row.values()], strict=True)) for at, row in enumerate(rows)],
            )
            cursor = connection.connection.cursor()
            found = [
                float(row[0]) for row in cursor.execute(f"SELECT {expression} FROM applicants ORDER BY place")
            ]
        # SQLite reads some decimal literals one bit off.
        assert found == pytest.approx(expected, rel=0, abs=1e-15), url


@pytest.fixture
def urls(sqlite_url, postgres):
    return [sqlite_url, postgres.new_database()]


@pytest.mark.parametrize("preset", ["auto", "textbook"])
def test_exported_sql_keeps_awkward_names_and_values(api, urls, preset):
    assert_sql_agrees(api, urls, awkward_loans(), **CREDIT, preset=preset)


@pytest.mark.parametrize("preset", ["auto", "textbook"])
@pytest.mark.parametrize(
    ("file", "target", "bad"), [("hmeq.csv", "BAD", "1"), ("german_credit.csv", "class", "bad")]
)
def test_exported_sql_gives_the_services_own_probabilities(api, urls, file, target, bad, preset):
    assert_sql_agrees(api, urls, public_file(file), target=target, bad_labels=[bad], preset=preset)


def test_pmml_is_served_as_a_download(api, model):
    response = api.get(f"/v1/models/{model}/versions/1/export", params={"format": "pmml"})
    assert (response.headers["content-type"], "<TreeModel" in response.text) == ("application/xml", True)


@pytest.mark.real_server
def test_a_generated_client_uploads_trains_and_scores(server, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_text(server.api.get("/openapi.json").text)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = [
        "--path",
        "openapi.json",
        "--config",
        "config.json",
        "--meta",
        "none",
        "--output-path",
        package := new_name("sdk").replace("-", "_"),
    ]
    subprocess.run(
        [sys.executable, "-m", "openapi_python_client", "generate", *options], cwd=tmp_path, check=True
    )
    monkeypatch.syspath_prepend(tmp_path)

    def call(operation, *path, **options):
        return importlib.import_module(f"{package}.api.{operation}").sync(*path, client=client, **options)

    sdk, models, types = (importlib.import_module(package + part) for part in ("", ".models", ".types"))
    name = new_name()
    with sdk.AuthenticatedClient(server.url, token=server.api.key, timeout=60) as client:
        file = types.File(io.BytesIO(as_csv(list(loan_book.loans(400)))))
        assert call("datasets.upload_dataset", name, body=file, id_column="loan_id").rows == 400
        assert (
            call("models.train_version", name, body=models.TrainingRequest(dataset=name, **CREDIT)).version
            == 1
        )
        answer = call(
            "scoring.predict", name, body=models.PredictionRequest.from_dict({"applicant": EXAMPLE_APPLICANT})
        )
    assert answer.probability_bad == server.api.score(name, EXAMPLE_APPLICANT)["probability_bad"]
