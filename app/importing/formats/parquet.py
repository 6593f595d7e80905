"""Parquet files, as a sheet whose first row holds the names.

A few bytes of Parquet can ask for gigabytes, and the library has no bound of its own. So a child process with
a limit on its memory reads the file, and hands over one line of JSON for each row.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

import orjson

from app.errors import InvalidError
from app.importing.formats.sheet import Sheet
from app.importing.notes import quoted
from app.importing.options import Limits
from app.importing.source import NumberedRow, unreadable
from app.runtime.scratch import scratch_file

_CHILD = Path(__file__).with_name("parquet_to_json.py")


def parquet_sheet(file: IO[bytes], limits: Limits, cleanup: ExitStack) -> Sheet:
    copy = cleanup.enter_context(scratch_file())
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    # The library's complaints may quote cells, so they stay out of the log.
    child = cleanup.enter_context(
        subprocess.Popen(
            [sys.executable, "-P", _CHILD], stdin=copy, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    )
    cleanup.callback(child.kill)
    return Sheet(_rows(child, limits), decimal=".", has_typed_cells=True, header_row=1)


def _rows(child: "subprocess.Popen[bytes]", limits: Limits) -> Iterator[NumberedRow]:
    assert child.stdout
    size = 0
    lines = iter(partial(child.stdout.readline, limits.max_record_length + 1), b"")
    for number, line in enumerate(lines, 1):
        limits.check_record(len(line))
        limits.check_bytes(size := size + len(line))
        if not line.endswith(b"\n"):
            break
        row = orjson.loads(line)
        if isinstance(row, dict):
            raise InvalidError(
                "nested_value", f"The column {quoted(row['nested'])} holds lists or objects. Leave it out."
            )
        yield number, row
    if child.wait():
        raise unreadable("Parquet file that can be read in 1 GiB of memory")
