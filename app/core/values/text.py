"""When two spellings are the same name, category or id."""

import re
import unicodedata

from app.core.values.formats import BadValueError

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_WHOLE_WITH_POINT = re.compile(r"(0|-?[1-9][0-9]*)\.0+")


def storable(text: str) -> str:
    """Put U+FFFD for NUL, which Postgres refuses, and for lone surrogates, which UTF-8 cannot hold."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def name_key(text: str) -> str:
    """The key under which names match, whatever their case, stray spaces and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFKC", text.casefold())
    # Fixed-width exports pad with NUL, which `storable` has replaced.
    return " ".join(storable(text).rstrip("\N{REPLACEMENT CHARACTER}").lower().split())


def as_text(cell: object) -> str:
    """The one spelling of a JSON scalar as a category, label or id. Null is the empty text."""
    if isinstance(cell, str):
        return storable(cell).strip()
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, int):
        return str(cell)
    if not isinstance(cell, float):
        raise BadValueError("must be a single value, not a list or an object")
    if cell - cell != 0:
        raise BadValueError("is not a finite number")
    return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)


def category_key(cell: object) -> str:
    """The key under which categories are equal: 36, 36.0 and "36" are one, but 007 and 7 are two."""
    key = name_key(as_text(cell))
    whole = key.endswith("0") and _WHOLE_WITH_POINT.fullmatch(key)
    return whole[1] if whole else key
