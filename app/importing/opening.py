"""Tells the kinds of file apart by their content, and opens each."""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Collection
from contextlib import ExitStack
from itertools import chain
from typing import IO

from app.errors import InvalidError
from app.importing.formats.decoding import text_blocks
from app.importing.formats.delimited import count_lines, delimited_sheet
from app.importing.formats.json_source import JsonSource
from app.importing.formats.workbooks import XLS, XLSX, workbook_sheet
from app.importing.notes import Notes
from app.importing.options import SPARE_ROWS, Limits, ReadOptions
from app.importing.source import Source, unreadable
from app.importing.table.sheet_source import SheetSource

_MIN_LENGTH_TO_COUNT = 2**18
_GZIP = b"\x1f\x8b"
# A header such as `[Loan ID],[Amount]` is no JSON.
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[-\[\]{"0-9]|null\b|true\b|false\b|$))')
_JSON_AFTER_TEXT = re.compile(r'^[ \t\[]*\{\s*"[^"]', re.MULTILINE)
_OTHER_DOCUMENT = re.compile(r"\s*<(?:\?xml|!doctype|html|table|meta)|%PDF|PAR1", re.IGNORECASE)


def is_packed(file: IO[bytes]) -> bool:
    """A small gzip file or workbook can unpack to a great deal."""
    return _start(file).startswith((_GZIP, XLSX, XLS))


def unpacked(file: IO[bytes], limits: Limits, cleanup: ExitStack) -> tuple[IO[bytes], int]:
    """The file's content, out of its gzip wrapping if it has one, and its size."""
    size = file.seek(0, os.SEEK_END)
    limits.check_bytes(size)
    if not _start(file).startswith(_GZIP):
        return file, size
    content = cleanup.enter_context(tempfile.SpooledTemporaryFile(8 * 2**20))  # noqa: SIM115
    with gzip.GzipFile(fileobj=file, mode="rb") as packed:
        while piece := _read_packed(packed):
            limits.check_bytes(content.tell() + len(piece))
            content.write(piece)
    return content, content.tell()


def open_source(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    notes: Notes,
    cleanup: ExitStack,
) -> Source:
    """`expected` holds names that the header should have, which helps to find it."""
    if _start(file).startswith((XLSX, XLS)):
        sheet = workbook_sheet(file, options.sheet, limits, notes, cleanup)
        return SheetSource(sheet, options.header_row, expected, limits, notes)
    blocks = text_blocks(file, cleanup)
    first = next(blocks, "")
    if _JSON.match(first):
        return JsonSource(first, blocks, limits)
    _refuse_other_text(first)
    blocks, lines = chain([first], blocks), 0
    if len(first) > _MIN_LENGTH_TO_COUNT:  # so that a file past a limit is refused without being parsed
        lines, blocks = count_lines(blocks), text_blocks(file, cleanup)
    if lines > SPARE_ROWS:
        limits.check_rows(lines - 1)
    sheet = delimited_sheet(blocks, options.delimiter, limits)
    source = SheetSource(sheet, options.header_row, expected, limits, notes)
    limits.check_cells((lines - source.header_line) * source.width)
    return source


def _refuse_other_text(start: str) -> None:
    if _OTHER_DOCUMENT.match(start):
        raise unreadable("table, whatever its name says")
    if _JSON_AFTER_TEXT.search(start, 0, 500):
        raise InvalidError("bad_json", "The file has other text before its JSON. Remove that text.")


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start


def _read_packed(packed: gzip.GzipFile) -> bytes:
    try:
        return packed.read(2**20)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise unreadable("gzip file") from None
