"""What every kind of file becomes: blocks of records under column names."""

import errno
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from app.errors import InvalidError, LoanleafError
from app.importing.blocks import RecordBlock
from app.importing.notes import quoted

Cell = str | int | float | None
NumberedRow = tuple[int, list[Any]]

_HOST_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOENT)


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
    def counts_days_from_1904(self) -> bool:
        """Whether a bare number in a column of dates counts from 1904, as in some workbooks."""

    @property
    def is_text(self) -> bool:
        """Whether this kind of file has no cells but texts."""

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


def nested_value(place: str, name: str) -> InvalidError:
    return InvalidError(
        "nested_value",
        f"In {place}, {quoted(name)} holds a list or an object. "
        "Send an array of flat objects, or one flat object a line.",
    )


@contextmanager
def library_faults(kind: str) -> Iterator[None]:
    """Refuses the file as damaged on any error, since libraries raise whatever their parsers meet."""
    try:
        yield
    except (LoanleafError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _HOST_FAULTS:
            raise
        raise unreadable(kind) from None


def unreadable(kind: str) -> InvalidError:
    return InvalidError(
        "unreadable_file", f"The file is damaged, or is no {kind}. Save it again as CSV, xlsx or JSON."
    )
