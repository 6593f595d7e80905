"""Blocks whose stored bytes have changed, as by a failing disk.

A block's text columns are covered by its `checksum`, and its compressed ones by Zstandard's own. A reader
that passes a set as `damaged` gets the ids of such blocks added to it, and the rest of the log. Any other
reader gets an error. So nothing goes missing unsaid.
"""

import zlib
from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Dialect, LargeBinary, TypeDecorator
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from app.errors import ConflictError
from app.schemas.common import Failure

CODE = "log_damaged"

# The ids of the damaged blocks that a reader has met, or None if it cannot do without them.
Damaged = set[str] | None


def checksum(fields: Iterable[object]) -> int:
    """Part of the stored format."""
    return zlib.crc32("\0".join(map(str, fields)).encode())


def describe(block_id: str) -> str:
    return (
        f"Log block {block_id} is damaged, so its predictions, which start at that id, cannot be read. "
        "Restore the database from a backup to get them back."
    )


def failure(block_id: str) -> Failure:
    """What stands for the block in an export."""
    return Failure(code=CODE, detail=describe(block_id))


def note(block_id: str, damaged: Damaged) -> None:
    if damaged is None:
        raise ConflictError(CODE, describe(block_id), damaged_blocks=[block_id])
    damaged.add(block_id)


def readable(column: ColumnElement[Any]) -> ColumnElement[str]:
    """A text column that can be fetched even if it is no longer UTF-8, which the drivers refuse."""
    return _Bytes(column).label(column.name)


class _LenientText(TypeDecorator[str]):
    impl = LargeBinary
    cache_ok = True

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode(errors="replace")


class _Bytes(FunctionElement[str]):
    type = _LenientText()
    inherit_cache = True


@compiles(_Bytes)
def _as_bytes(element: _Bytes, compiler: Any, **options: Any) -> str:
    text = compiler.process(element.clauses, **options)
    return f"CAST({text} AS BLOB)" if compiler.dialect.name == "sqlite" else f"textsend({text})"
