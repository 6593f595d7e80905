"""The OpenAPI document against the service that it describes."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.examples import operations, send_example
from tests.harness.server import Server


def test_every_operation_has_a_summary_and_documents_its_errors(api):
    for method, path, operation in operations(api.read("/openapi.json")):
        assert operation["summary"], (method, path)
        assert path in ("/healthz", "/readyz") or {"401", "4XX"} & operation["responses"].keys(), (
            method,
            path,
        )


def test_the_examples_lead_from_an_empty_server_to_a_decision(start):
    api = start().api
    document = api.read("/openapi.json")
    for method, path in (
        ("put", "/v1/datasets/{name}"),
        ("post", "/v1/datasets/{name}/records"),
        ("post", "/v1/models/{name}/versions"),
        ("post", "/v1/models/{name}/predictions"),
        ("post", "/v1/models/{name}/predictions/batch"),
        ("post", "/v2/models/{name}/infer"),
        ("post", "/v1/models/{name}/outcomes"),
    ):
        response = send_example(api, document, method, path)
        assert response.status_code in (200, 201), (method, path, response.text)
    logged = api.everything("/v1/models/credit/predictions")
    assert [bool(each["decision"]) for each in logged] == [True] * 3


def run_schemathesis(server, examples):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {server.api.key}", "--checks", checks, "--seed", "1"]
    command += [
        "--max-examples",
        str(examples),
        "--generation-database",
        "none",
        "--no-color",
        "--request-timeout",
        "120",
    ]
    command += [
        "--suppress-health-check",
        "all",
        "--phases",
        "examples,coverage,fuzzing" if examples > 10 else "examples,fuzzing",
    ]
    result = subprocess.run(command, cwd=server.folder, capture_output=True, text=True)
    print(result.stdout[-1500:])
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("dialect", "examples"),
    [
        ("postgres", 5),  # which refuses more values than SQLite does
        *(pytest.param(each, 100, marks=pytest.mark.soak) for each in ("sqlite", "postgres")),
    ],
    indirect=["dialect"],
)
def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(tmp_path, empty_url, examples):
    with Server(tmp_path, empty_url) as server:
        # Named as in the examples, so that generated calls get past the look-ups.
        server.api.train_on_loans(300, model="credit", name="loans")
        (tmp_path / "schemathesis.toml").write_text(
            '[[operations]]\ninclude-path-regex = "^/v./models/"\nexclude-method = "DELETE"\n'
            'parameters = { "path.name" = "credit", "path.version" = 1 }\n'
            '[[operations]]\ninclude-path-regex = "^/v1/(models/.name.|models/.*alias.)$"\n'
            'include-method = "DELETE"\n'
            'parameters = { "path.name" = "other" }\n'
        )
        run_schemathesis(server, examples)
