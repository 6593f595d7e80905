"""Finding the columns that a request names."""

import fnmatch
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from app.core.table import Column, Table
from app.core.values import name_key
from app.errors import InvalidError

_MAX_LISTED = 12


class Columns:
    """A table's columns by name, whatever its letter case. `setting` is where the request gave the name."""

    def __init__(self, table: Table) -> None:
        self._by_name = {name_key(column.name): column for column in table.columns}

    def find(self, name: str, setting: str) -> Column:
        if column := self._by_name.get(name_key(name)):
            return column
        hint = suggestion(name, [column.name for column in self._by_name.values()])
        raise InvalidError("unknown_column", f"{setting} names {name!r}, which is not a column. {hint}")

    def has(self, name: str) -> bool:
        return name_key(name) in self._by_name

    def is_glob(self, pattern: str) -> bool:
        return not self.has(pattern) and bool(set(pattern) & set("*?["))

    def names(self, names: Iterable[str], setting: str) -> set[str]:
        """As the table spells them."""
        return {self.find(name, setting).name for name in names}

    def matching(self, patterns: Iterable[str], setting: str) -> set[str]:
        """A glob may match nothing. A plain name must exist, or a typo would keep its column in."""
        found = set()
        for pattern in patterns:
            if not self.is_glob(pattern):
                found.add(self.find(pattern, setting).name)
            else:
                found |= {
                    self._by_name[name].name for name in fnmatch.filter(self._by_name, name_key(pattern))
                }
        return found


def suggestion(wanted: str, known: Sequence[str]) -> str:
    by_folded = {name_key(name): name for name in known}
    near = get_close_matches(name_key(wanted)[:200], by_folded, n=1)
    return f"Did you mean {by_folded[near[0]]!r}?" if near else f"Choose from {listed(known)}."


def listed(names: Sequence[str], limit: int = _MAX_LISTED) -> str:
    shown = ", ".join(map(repr, names[:limit]))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
