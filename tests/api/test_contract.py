"""The OpenAPI document against the service that it describes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.server import Server, environment, wait_until


@pytest.fixture
def demo(tmp_path):
    with Server(tmp_path, None, "--demo", admin_key=None) as server:
        server.api = server.client(wait_until(lambda: re.search(r"Key: +(\S+)\n", server.output))[1])
        yield server


def operations(document):
    return [
        (method, path, each)
        for path, methods in document["paths"].items()
        for method, each in methods.items()
    ]


def example_of(parameter):
    return parameter.get("example") or parameter["examples"]["demo"]["value"]


def example_body(document, operation):
    """As the docs page first shows it."""
    for content in operation.get("requestBody", {}).get("content", {}).values():
        named = content["schema"].get("$ref", "").split("/")[-1]
        example = content.get("example") or document["components"]["schemas"][named]["examples"][0]
        return example if isinstance(example, str) else json.dumps(example)
    return None


def test_every_operation_has_a_summary_and_documents_its_errors(api):
    for method, path, operation in operations(api.read("/openapi.json")):
        assert operation["summary"], (method, path)
        assert path in ("/healthz", "/readyz") or {"401", "4XX"} & operation["responses"].keys(), (
            method,
            path,
        )


def test_the_demos_curl_line_and_every_example_succeed(demo):
    curl = wait_until(lambda: re.search(r"^curl .*", demo.output, re.MULTILINE))[0]
    answer = subprocess.run(
        f"{curl} --fail --silent", shell=True, check=True, capture_output=True, env=environment()
    )
    prediction_id = re.search(r'"id":"(\w+)"', answer.stdout.decode())[1]
    document = demo.api.read("/openapi.json")
    for method, path, operation in sorted(
        operations(document), key=lambda each: (each[0] == "delete", "rollback" in each[1])
    ):
        wanted = [each for each in operation.get("parameters", []) if each.get("required")]
        values = {
            each["name"]: prediction_id if each["name"] == "prediction_id" else example_of(each)
            for each in wanted
        }
        query = {each["name"]: values[each["name"]] for each in wanted if each["in"] == "query"}
        response = demo.api.request(
            method, path.format(**values), params=query, content=example_body(document, operation)
        )
        assert response.is_success, (method, path, response.text)
    assert not list(demo.folder.glob("loanleaf.db*"))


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


@pytest.mark.parametrize("examples", [5, pytest.param(100, marks=pytest.mark.soak)])
def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(
    tmp_path, database_url, examples
):
    with Server(tmp_path, database_url) as server:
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
