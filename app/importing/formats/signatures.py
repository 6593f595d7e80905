"""How each format's files begin, for those that are read and for some that are refused by name."""

import re
from typing import IO

from app.errors import InvalidError

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
XLS = b"\xd0\xcf\x11\xe0"
PARQUET = b"PAR1\x15"

_OTHER_FORMATS = {
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[ \0]",
    "compressed with bzip2": rb"BZh\d1AY&",
    "compressed with xz": rb"\xfd7zXZ",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "an Arrow or Feather file": rb"ARROW1\0",
    "an SQLite database": rb"SQLite format 3\0",
    "a SAS data set": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>",
    "a PDF document": rb"%PDF",
    "an HTML or XML document": rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table|meta))",
    "an ARFF file": rb"(?i:(?:\xef\xbb\xbf)?(?:\s|%[^\n]*\n)*+@relation\s)",
}
_OTHER_FORMAT = re.compile(b"|".join(b"(%b)" % start for start in _OTHER_FORMATS.values()), re.DOTALL)


def first_bytes(file: IO[bytes], count: int = 8) -> bytes:
    file.seek(0)
    start = file.read(count)
    file.seek(0)
    return start


def refuse_other_format(file: IO[bytes]) -> None:
    found = _OTHER_FORMAT.match(first_bytes(file, 2**16))
    if found and found.lastindex:
        raise unsupported(list(_OTHER_FORMATS)[found.lastindex - 1])


def unsupported(kind: str) -> InvalidError:
    return InvalidError(
        "unreadable_file",
        f"The file is {kind}, which Loanleaf does not read. Save it again as CSV, xlsx, Parquet or JSON.",
    )
