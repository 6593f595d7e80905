"""Which of a file's columns make the dataset, and which of them an option names."""

from collections.abc import Collection
from difflib import get_close_matches

from app.core.values import as_text, name_key
from app.errors import InvalidError
from app.importing.columns.raw import RawColumn, RawTable
from app.importing.notes import Notes, Skipped, listed, quoted
from app.importing.source import Source


def kept_columns(
    table: RawTable, source: Source, wanted: Collection[str], notes: Notes
) -> dict[str, RawColumn]:
    """The columns, but for those with no name that are empty, or that number the rows."""
    kept: dict[str, RawColumn] = {}
    for column in table.columns.values():
        if column.name in source.unnamed and column.name not in wanted:
            texts = set(map(as_text, set(table.cells(column))))
            if texts == {""}:
                continue
            if not kept and all(map(str.isdigit, texts)):
                notes.skipped.append(Skipped(source.header_line, "unnamed index column"))
                notes.skipped.sort(key=lambda skipped: skipped.line)
                continue
            notes.warn("unnamed_column", f"A column has no name, so it is called {quoted(column.name)}.")
        kept[column.name] = column
    return kept


def in_known_order(columns: dict[str, RawColumn], known: Collection[str]) -> dict[str, RawColumn]:
    by_key = {name_key(name): column for name, column in columns.items()}
    known_keys = set(map(name_key, known))
    absent = [name for name in known if name_key(name) not in by_key]
    extra = [name for name in columns if name_key(name) not in known_keys]
    if absent or extra:
        faults = [f"{verb} {listed(names)}" for verb, names in (("lacks", absent), ("adds", extra)) if names]
        raise InvalidError(
            "columns_differ", f"The file {' and '.join(faults)}. Give it the dataset's columns, in any order."
        )
    return {name: by_key[name_key(name)] for name in known}


def column_named(columns: Collection[str], name: str, option: str) -> str:
    by_key = {name_key(column): column for column in columns}
    if name_key(name) in by_key:
        return by_key[name_key(name)]
    near = get_close_matches(name_key(name), by_key, n=1)
    hint = f"Did you mean {quoted(by_key[near[0]])}?" if near else f"The columns are {listed(columns)}."
    raise InvalidError("unknown_column", f"{option} names {quoted(name)}, which is no column. {hint}")
