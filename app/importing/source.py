"""What every kind of file becomes: blocks of records under column names."""

from collections.abc import Collection, Iterator
from typing import Any, Protocol

from app.errors import InvalidError
from app.importing.blocks import RecordBlock
from app.importing.notes import quoted

Cell = str | int | float | None
NumberedRow = tuple[int, list[Any]]


class Source(Protocol):
    """An open file of any format."""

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
