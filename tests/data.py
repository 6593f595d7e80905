"""Where the tests find tables: the textbook ones ship with the demo, the public ones are looked up."""

import os
from pathlib import Path

import pytest

TEXTBOOK = Path(__file__).parent.parent / "app" / "demo"


def public_file(name):
    folder = os.environ.get("LOANLEAF_TEST_DATA")
    if not folder:
        pytest.skip("set LOANLEAF_TEST_DATA to the folder that holds the public credit data")
    return Path(folder) / name
