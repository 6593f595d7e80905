"""Bytes to text, a block at a time."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

from app.core.values import storable
from app.importing.source import unreadable

_CHARACTERS_PER_BLOCK = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_KIND = "text in UTF-8, UTF-16 or Windows-1252"


def text_blocks(file: IO[bytes], cleanup: ExitStack) -> Iterator[str]:
    text = io.TextIOWrapper(file, _encoding(file), newline="")
    cleanup.callback(text.detach)  # the caller's file stays open
    try:
        block = text.read(_CHARACTERS_PER_BLOCK).lstrip("\N{BYTE ORDER MARK}")
        if "\0" in block[:4]:
            raise unreadable(_KIND)
        while block:
            yield storable(block) if "\0" in block else block
            block = text.read(_CHARACTERS_PER_BLOCK)
    except UnicodeError:
        raise unreadable(_KIND) from None


def _encoding(file: IO[bytes]) -> str:
    file.seek(0)
    # Plain ASCII says nothing about the encoding, so the sample starts where the file stops being that.
    sample = next((block for block in iter(partial(file.read, 2**16), b"") if not block.isascii()), b"")
    while not sample[-2:].isascii() and len(sample) < 2**17 and (rest := file.read(2)):
        sample += rest  # to the end of a character
    file.seek(0)
    if not sample:
        return "ascii"

    from charset_normalizer import from_bytes

    # The library's own ranking can prefer Windows-1252 for valid UTF-8 that is full of currency signs.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not matches:
        raise unreadable(_KIND)
    return min((match.encoding for match in matches), key=_ENCODINGS.index)
