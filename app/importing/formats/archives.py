"""Takes a file out of its gzip or zip wrapping."""

import gzip
import os
import zipfile
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import IO

from app.errors import InvalidError
from app.importing.formats.signatures import GZIP, PARQUET, XLS, ZIP, first_bytes, unsupported
from app.importing.notes import listed
from app.importing.options import Limits
from app.importing.source import library_faults
from app.runtime.scratch import scratch_file

_MAX_WRAPPINGS = 2
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".ndjson", ".gz"}
# Documents that are zip files inside, each known by one of its parts.
_OTHER_DOCUMENTS = {
    "content.xml": "an OpenDocument file (ods)",
    "xl/workbook.bin": "a binary Excel workbook (xlsb)",
    "word/document.xml": "a Word document",
    "Index/Document.iwa": "an Apple Numbers document",
}


def is_packed(file: IO[bytes]) -> bool:
    """Whether the file is compressed, so that even a small one may hold a great deal."""
    return first_bytes(file).startswith((GZIP, ZIP, XLS, PARQUET))


def unpacked(file: IO[bytes], limits: Limits, cleanup: ExitStack) -> tuple[IO[bytes], int]:
    """The file's content and its size. What is still a zip file after this is an xlsx workbook."""
    limits.check_bytes(file.seek(0, os.SEEK_END))
    for _ in range(_MAX_WRAPPINGS + 1):
        with library_faults("gzip file" if first_bytes(file).startswith(GZIP) else "zip or Excel file"):
            inner = _wrapped_file(file, cleanup)
            if inner is None:
                return file, file.seek(0, os.SEEK_END)
            file = cleanup.enter_context(scratch_file())
            while piece := inner.read(2**20):
                limits.check_bytes(file.tell() + len(piece))
                file.write(piece)
    raise unsupported("an archive of archives")


def _wrapped_file(file: IO[bytes], cleanup: ExitStack) -> IO[bytes] | gzip.GzipFile | None:
    start = first_bytes(file)
    if start.startswith(GZIP):
        return cleanup.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
    if not start.startswith(ZIP):
        return None
    archive = cleanup.enter_context(zipfile.ZipFile(file))
    for part in archive.infolist():
        if part.filename in _OTHER_DOCUMENTS:
            raise unsupported(_OTHER_DOCUMENTS[part.filename])
        if part.flag_bits & 1:
            raise unsupported("a zip file with a password")
        # Python unpacks the other methods without a bound on memory.
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise unsupported("a zip file packed by another method than Deflate")
    if "[Content_Types].xml" in archive.namelist():
        return None
    return cleanup.enter_context(archive.open(_only_table(archive.namelist())))


def _only_table(names: list[str]) -> str:
    """The one file of an archive, not counting a read-me beside it and what macOS adds."""
    files = [
        name for name in names if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    tables = [name for name in files if PurePosixPath(name).suffix.lower() in _TABLE_SUFFIXES] or files
    if len(tables) != 1:
        held = listed(tables) or "no file"
        raise InvalidError("ambiguous_archive", f"The zip file holds {held}. Send one table at a time.")
    return tables[0]
