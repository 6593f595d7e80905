"""Where the tests find tables: the textbook ones ship with the demo, the public ones are looked up."""

import inspect
import os
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]

TEXTBOOK = _ROOT / "app" / "demo"
# None if there is no public data. A folder that is named must be there.
PUBLIC = os.environ.get("LOANLEAF_TEST_DATA") or None


def public_file(name):
    """Call it from a test, a fixture or a helper function, and not while a module is imported."""
    assert PUBLIC, "Set LOANLEAF_TEST_DATA to the folder that holds the public credit data."
    return Path(PUBLIC).resolve() / name


def is_needed_by(test):
    """Whether a collected test or one of its fixtures calls `public_file`, itself or through helpers."""
    fixtures = [each[-1].func for each in test._fixtureinfo.name2fixturedefs.values()]
    return any(map(_reads_public_data, [test.function, *fixtures]))


@cache
def _reads_public_data(function):
    reached, waiting = set(), [function]
    while waiting:
        each = inspect.unwrap(waiting.pop())
        if inspect.isroutine(each) and str(each.__module__).startswith("tests.") and each not in reached:
            reached.add(each)
            waiting += [each.__globals__.get(name) for name in _names_in(each.__code__)]
    return public_file in reached


def _names_in(code):
    """With those in its comprehensions and inner functions."""
    return [
        *code.co_names,
        *(name for inner in code.co_consts if inspect.iscode(inner) for name in _names_in(inner)),
    ]
