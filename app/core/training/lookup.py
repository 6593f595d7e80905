"""Finding the columns that a request names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from app.core.table import Column, Table
from app.core.values import fold
from app.errors import InvalidError

_MOST_LISTED = 12


def find(table: Table, name: str, setting: str) -> Column:
    for column in table.columns:
        if fold(column.name) == fold(name):
            return column
    hint = suggestion(name, [column.name for column in table.columns])
    raise InvalidError("unknown_column", f"{setting} names {name!r}, which is not a column. {hint}")


def find_all(table: Table, names: Iterable[str], setting: str) -> set[str]:
    """The names as the table spells them."""
    return {find(table, name, setting).name for name in names}


def find_matching(table: Table, patterns: Iterable[str], setting: str) -> set[str]:
    """A glob may match nothing. A plain name must exist, or a typo would keep its column in."""
    by_folded_name = {fold(column.name): column.name for column in table.columns}
    found = set()
    for pattern in patterns:
        if fold(pattern) in by_folded_name or not set(pattern) & set("*?["):
            found.add(find(table, pattern, setting).name)
        else:
            found |= {name for folded, name in by_folded_name.items() if fnmatchcase(folded, fold(pattern))}
    return found


def suggestion(wanted: str, known: Sequence[str]) -> str:
    by_folded = {fold(name): name for name in known}
    near = get_close_matches(fold(wanted)[:200], by_folded, n=1)
    return f"Did you mean {by_folded[near[0]]!r}?" if near else f"Choose from {listed(known)}."


def listed(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
