"""The examples in the core's docstrings give what they show."""

import doctest
import importlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted((ROOT / "app" / "core").rglob("*.py"))
    if ">>> " in file.read_text()
]


def test_the_examples_in_docstrings_run():
    results = {name: doctest.testmod(importlib.import_module(name)) for name in WITH_EXAMPLES}
    assert {name: each for name, each in results.items() if each.failed or not each.attempted} == {}
