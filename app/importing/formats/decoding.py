"""Bytes to text, a block at a time."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

from app.core.values import storable
from app.errors import InvalidError

_CHARACTERS_PER_BLOCK = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_UTF_8_TAIL = re.escape(bytes(range(0x80, 0xC0)).decode("cp1252", "ignore"))
# Nearly any bytes are valid Windows-1252, so text in another encoding shows only in what it turns into.
_GARBLED = re.compile(
    rf"[Â-Å][{_UTF_8_TAIL}]|â[{_UTF_8_TAIL}]{{2}}|ï»¿"  # UTF-8
    r"|[À-ÿ][¡-ÿ]{3}|[À-ÿ](?<![A-Za-z¡-ÿ].)[¡-º¼-ÿ]+(?![A-Za-z¡-ÿ])"  # a word of another script
    r"|[³¹¿](?<=[a-z].)[a-z]"  # Polish
)


def text_blocks(file: IO[bytes], encoding: str | None, cleanup: ExitStack) -> Iterator[str]:
    """The file's text, in `encoding` or else in the one of the usual three that fits."""
    chosen = encoding or _likely_encoding(file)
    file.seek(0)
    # Bad bytes become lone surrogates, so that the refusal can name their line.
    text = io.TextIOWrapper(file, chosen, errors="surrogateescape", newline="")
    cleanup.callback(text.detach)  # the caller's file stays open
    faults = _GARBLED if chosen == "cp1252" and not encoding else None
    line = 1
    try:
        block = text.read(_CHARACTERS_PER_BLOCK).lstrip("\N{BYTE ORDER MARK}")
        if "\0" in block[:4]:
            raise _undecodable("The file", encoding)
        while block:
            if not block.isascii() and (fault := _first_fault(block, faults)) is not None:
                line += block.count("\n", 0, fault)
                raise _undecodable(f"Line {line}", encoding)
            yield storable(block) if "\0" in block else block
            line += block.count("\n")
            block = text.read(_CHARACTERS_PER_BLOCK)
    except UnicodeError:
        raise _undecodable("The file", encoding) from None


def _likely_encoding(file: IO[bytes]) -> str:
    file.seek(0)
    # Plain ASCII says nothing about the encoding, so the sample starts where the file stops being that.
    sample = next((block for block in iter(partial(file.read, 2**16), b"") if not block.isascii()), b"")
    while not sample[-2:].isascii() and len(sample) < 2**17 and (rest := file.read(2)):
        sample += rest  # to the end of a character
    if not sample:
        return "ascii"

    from charset_normalizer import from_bytes

    # The library's own score counts currency signs against a text, and misses a few words among numbers.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default=_ENCODINGS[0])


def _first_fault(block: str, garbled: re.Pattern[str] | None) -> int | None:
    try:
        block.encode()
    except UnicodeEncodeError as error:
        return error.start
    found = garbled and garbled.search(block)
    return found.start() if found else None


def _undecodable(place: str, encoding: str | None) -> InvalidError:
    expected = encoding or "UTF-8, UTF-16 or Windows-1252, or the file mixes them"
    return InvalidError(
        "unreadable_file",
        f"{place} is not text in {expected}. Save it again as CSV in UTF-8, or say how it is written, "
        "as with encoding=cp1251, encoding=gbk or encoding=cp1252.",
    )
