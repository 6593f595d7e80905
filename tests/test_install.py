"""The package as users install it, away from the checkout."""

import json
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from app.demo import EXAMPLE_APPLICANT
from tests.harness.examples import operations, send_example
from tests.harness.server import Server, environment, wait_until

ROOT = Path(__file__).parents[1]


@pytest.fixture
def loanleaf(tmp_path, monkeypatch):
    """The command, from a wheel in a new environment."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    venv.create(installed := tmp_path / "venv", symlinks=True)
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        installed / "bin/python",
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed, so that no network is needed. The checkout stays out of reach.
    (next(installed.glob("lib/*/site-packages")) / "dependencies.pth").write_text(
        sysconfig.get_path("purelib")
    )
    where = subprocess.check_output(
        [installed / "bin/python", "-c", "import app; print(app.__file__)"], cwd=installed, text=True
    )
    assert Path(where).is_relative_to(installed)
    return installed / "bin/loanleaf"


def test_the_wheel_serves_from_an_empty_folder(tmp_path, loanleaf):
    (folder := tmp_path / "empty").mkdir()
    with Server(folder, None, command=loanleaf) as server:
        model = server.api.train_on_loans(300)["model"]
        assert server.api.score(model, EXAMPLE_APPLICANT)["id"]
        for path in (
            "/docs",
            "/docs-static/swagger-ui-bundle.js",
            "/ui/sign-in",
            f"/ui/models/{model}/versions/1",
        ):
            assert server.api.get(path).status_code == 200


def test_the_demos_curl_line_and_every_example_succeed(tmp_path, loanleaf):
    def send(method, path):
        """A route that takes a prediction's id gets a new one, from the curl line."""
        if "{prediction_id}" not in path:
            return send_example(api, document, method, path)
        answer = subprocess.check_output(f"{curl} --fail --silent", shell=True, env=environment())
        return send_example(api, document, method, path, prediction_id=json.loads(answer)["id"])

    with Server(tmp_path, None, "--demo", command=loanleaf, admin_key=None) as demo:
        curl = wait_until(lambda: re.search(r"^curl .*", demo.output, re.MULTILINE))[0]
        api = demo.client(re.search(r"Key: +(\S+)\n", demo.output)[1])
        assert len(api.read("/v1/models")["items"]) == 3
        document = api.read("/openapi.json")
        # In the page's order, but for the deletions, which take away what the others read.
        replies = {
            (method, path): send(method, path)
            for method, path, _ in sorted(operations(document), key=lambda each: each[0] == "delete")
        }
        failed = [f"{route} {each.text}" for route, each in replies.items() if not each.is_success]
        assert not failed, "\n".join(failed)
    assert not list(tmp_path.glob("loanleaf.db*"))
