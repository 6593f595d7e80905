"""The package as users install it, away from the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from app.demo import EXAMPLE_APPLICANT
from tests.harness.server import Server

ROOT = Path(__file__).parents[1]


def test_the_wheel_serves_from_an_empty_folder(tmp_path, monkeypatch):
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
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed, so that no network is needed. The checkout stays out of reach.
    (next(installed.glob("lib/*/site-packages")) / "dependencies.pth").write_text(
        sysconfig.get_path("purelib")
    )
    (folder := tmp_path / "empty").mkdir()
    where = subprocess.check_output(
        [installed / "bin/python", "-c", "import app; print(app.__file__)"], cwd=folder, text=True
    )
    assert Path(where).is_relative_to(installed)

    with Server(folder, None, command=installed / "bin/loanleaf") as server:
        model = server.api.train_on_loans(300)["model"]
        assert server.api.score(model, EXAMPLE_APPLICANT)["id"]
        for path in (
            "/docs",
            "/docs-static/swagger-ui-bundle.js",
            "/ui/sign-in",
            f"/ui/models/{model}/versions/1",
        ):
            assert server.api.get(path).status_code == 200
    with Server(folder, None, "--demo", command=installed / "bin/loanleaf") as server:
        assert len(server.api.read("/v1/models")["items"]) == 3
