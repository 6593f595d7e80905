"""The manual's examples run and print what it shows, and its settings and links are real."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.settings import Settings
from tests.harness.server import LOANLEAF, Server, environment

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# A block marked `sh`, and its output if a `text` or `json` block follows directly. `shell` is not run.
EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:```(text|json)\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
# Single digits, such as a version or an exit code, do not depend on tuning.
TUNED_FIGURE = re.compile(r"\d[\d.]+")


def run_examples(folder, *pages):
    """In one shell, beside a server. Gives each example's kind of output, what is shown and what came out."""
    for program in ("curl", "jq"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    examples = [example for page in pages for example in EXAMPLE.findall((ROOT / page).read_text())]
    assert examples
    script = "".join(f"{commands}printf '\\0'\n" for commands, _, _ in examples)
    (folder / "app").symlink_to(ROOT / "app")
    with Server(folder, None, admin_key=None) as server:
        shell = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script.replace("http://127.0.0.1:8000", server.url)],
            cwd=folder,
            env=environment(admin_key=None) | {"PATH": f"{LOANLEAF.parent}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
    outputs = shell.stdout.split("\0")
    assert shell.returncode == 0, examples[len(outputs) - 1][0] + shell.stderr
    return [
        (kind, shown, output) for (_, kind, shown), output in zip(examples, outputs[:-1], strict=True) if kind
    ]


def assert_reads_as(shown, output):
    """Spacing is free, and … stands for any text."""
    pattern = r"\s+".join(map(re.escape, shown.split())).replace("…", ".*")
    assert re.fullmatch(pattern, output.strip(), re.DOTALL), f"The page shows:\n{shown}It printed:\n{output}"


def lasting(value, key=None):
    """JSON without what changes from run to run or as the learners are tuned."""
    if isinstance(value, dict):
        return {name: lasting(each, name) for name, each in value.items()}
    if key == "reasons":
        return [sorted(each) if isinstance(each, dict) else type(each) for each in value[:1]]
    return type(value) if isinstance(value, float) or key in ("id", "score", "count") else value


@pytest.mark.parametrize(
    "pages",
    [
        ["README.md"],
        [
            "docs/walkthrough.md",
            "docs/api.md",
            "docs/operations.md",
            "docs/integrations.md",
            "docs/monitoring.md",
            "docs/erasure.md",
        ],
    ],
    ids=["readme", "manual"],
)
def test_the_examples_print_what_the_pages_show(tmp_path, pages):
    for kind, shown, output in run_examples(tmp_path, *pages):
        if kind == "json":
            assert lasting(json.loads(output)) == lasting(json.loads(shown))
        else:
            assert_reads_as(TUNED_FIGURE.sub("0", shown), TUNED_FIGURE.sub("0", output))


def test_the_textbook_examples_come_out_to_the_last_digit(tmp_path):
    for _, shown, output in run_examples(tmp_path, "docs/textbook.md"):
        assert_reads_as(shown, output)


def test_every_setting_is_documented_with_its_default():
    rows = re.findall(r"^\| `LOANLEAF_(\w+)` \| (.*?) \|", (ROOT / "docs/deployment.md").read_text(), re.M)
    documented = {name.lower(): default.strip("`") for name, default in rows}
    assert documented.keys() == Settings.model_fields.keys()
    defaults = {name: default for name, default in documented.items() if default != "none"}
    assert Settings.model_validate(defaults).model_dump(include=set(defaults)) == {
        name: Settings.model_fields[name].default for name in defaults
    }


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text(), re.M)
    assert sorted(ROOT / path for path in listed) == sorted(ROOT.glob("docs/*.md"))
