"""Temporary files for a process that outlives the folder it started with."""

import tempfile
from typing import BinaryIO


def scratch_file() -> BinaryIO:
    """A file with no name, which is gone once it is closed."""
    tempfile.tempdir = None  # chosen afresh, as the last folder may be gone or full
    return tempfile.TemporaryFile()
