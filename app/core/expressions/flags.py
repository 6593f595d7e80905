"""Categories that say yes or no, and so can stand as conditions."""

from collections.abc import Iterable

from app.core.values import category_key

YES = ("true", "t", "yes", "y", "1")
NO = ("false", "f", "no", "n", "0")
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)


def read_flag(cell: object) -> bool | None:
    """None for a blank, and for a value that says neither yes nor no."""
    return FLAGS.get(category_key(cell))


def are_flags(categories: Iterable[str]) -> bool:
    """Whether a column with these categories is of the type "flag"."""
    readings = set(map(read_flag, categories))
    return bool(readings) and None not in readings
