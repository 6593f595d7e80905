"""Tells a file's format from its content, and opens it as a `Source`."""

import re
from collections.abc import Collection
from contextlib import ExitStack
from itertools import chain
from typing import IO

from app.errors import InvalidError
from app.importing.formats.decoding import text_blocks
from app.importing.formats.delimited import count_lines, delimited_sheet
from app.importing.formats.json_source import JsonSource
from app.importing.formats.parquet import parquet_sheet
from app.importing.formats.signatures import PARQUET, XLS, ZIP, first_bytes, refuse_other_format
from app.importing.formats.workbooks import workbook_sheet
from app.importing.notes import Notes
from app.importing.options import SPARE_ROWS, Limits, ReadOptions
from app.importing.source import Source
from app.importing.table.sheet_source import SheetSource

_MIN_LENGTH_TO_COUNT = 2**18
# A header such as `[Loan ID],[Amount]` is no JSON.
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[-\[\]{"0-9]|null\b|true\b|false\b|$))')
_JSON_AFTER_TEXT = re.compile(r'^[ \t\[]*\{\s*"[^"]', re.MULTILINE)


def open_source(
    file: IO[bytes],
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    notes: Notes,
    cleanup: ExitStack,
) -> Source:
    """Opens an unpacked file. `expected` holds names that the header should have, which helps to find it."""
    start = first_bytes(file)
    if start.startswith(PARQUET):
        return SheetSource(parquet_sheet(file, limits, cleanup), options, expected, limits, notes)
    if start.startswith((ZIP, XLS)):
        sheet = workbook_sheet(file, options.sheet, limits, notes, cleanup)
        return SheetSource(sheet, options, expected, limits, notes)
    refuse_other_format(file)
    blocks = text_blocks(file, options.encoding, cleanup)
    first = next(blocks, "")
    if _JSON.match(first):
        return JsonSource(first, blocks, limits)
    if _JSON_AFTER_TEXT.search(first, 0, 500):
        raise InvalidError("bad_json", "The file has other text before its JSON. Remove that text.")
    blocks, lines = chain([first], blocks), 0
    if len(first) > _MIN_LENGTH_TO_COUNT:  # so that a file past a limit is refused without being parsed
        lines, blocks = count_lines(blocks), text_blocks(file, options.encoding, cleanup)
    if lines > SPARE_ROWS:
        limits.check_rows(lines - 1)
    sheet = delimited_sheet(blocks, options.delimiter, expected, limits)
    source = SheetSource(sheet, options, expected, limits, notes)
    limits.check_cells((lines - source.header_line) * source.width)
    return source
