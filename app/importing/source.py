"""What every kind of file becomes: blocks of records under column names."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from app.errors import InvalidError
from app.importing.notes import quoted

Cell = str | int | float | None
NumberedRow = tuple[int, list[Any]]

# No cell holds NUL, so many cells can be joined with it and handled in one call.
SEPARATOR = "\0"


class RecordBlock(NamedTuple):
    """`broken` and `short` say, by position, what is wrong with a record as a whole."""

    lines: list[int]
    records: list[Any]
    cell_count: int
    broken: dict[int, str]
    short: dict[int, str]


class Source(Protocol):
    @property
    def place(self) -> str:
        """What `RecordBlock.lines` counts, as messages call it: line, row or record."""

    @property
    def decimal(self) -> str | None:
        """The decimal mark that this kind of file implies."""

    @property
    def unnamed(self) -> Collection[str]:
        """The names that were made up for columns with no header."""

    @property
    def header_line(self) -> int: ...

    @property
    def omits_trailing_blanks(self) -> bool:
        """Whether short records are this file's habit, not a fault. Known after the last block."""

    def blocks(self) -> Iterator[RecordBlock]: ...

    def names(self, block: RecordBlock) -> Sequence[str]: ...

    def cells(self, block: RecordBlock, name: str) -> list[Any]: ...

    def dicts(self, block: RecordBlock) -> list[dict[str, object]]: ...


def twin_columns(one: str, other: str) -> InvalidError:
    return InvalidError(
        "duplicate_column",
        f"Two columns are named {quoted(one)} and {quoted(other)}, and names ignore case and spaces. "
        "Rename one of them.",
    )


def unreadable(kind: str) -> InvalidError:
    return InvalidError(
        "unreadable_file", f"The file is damaged, or is no {kind}. Save it again as CSV, xlsx or JSON."
    )
