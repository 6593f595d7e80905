"""`Split.branch` as predicates, in whichever language a dialect writes."""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Literal, Protocol

from app.core.id3.tree import STOP, Split
from app.core.values import category_key

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


class Dialect(Protocol):
    """Only `blank` holds for a blank. Categories are compared trimmed and in lower case."""

    def blank(self, feature: int) -> str: ...

    def among(self, feature: int, values: Sequence[float | str]) -> str: ...

    def not_among(self, feature: int, values: Sequence[float | str]) -> str: ...

    def compare(self, feature: int, threshold: float, above: bool) -> str: ...

    def join(self, operator: Literal["and", "or"], parts: Sequence[str]) -> str: ...


def predicates(split: Split, branches: int, dialect: Dialect) -> list[str]:
    """What leads down each branch, and last, at index STOP, what stops at the node: "" if nothing does."""
    feature = split.feature
    listed = [_spellings(values) for values in split.listed(branches)]
    written = []
    for branch in (*range(branches), STOP):
        parts = []
        if split.takes_unlisted(branch):
            others = [value for values in listed if values is not listed[branch] for value in values]
            if split.threshold is None:
                parts.append(dialect.not_among(feature, others))
            else:
                side = dialect.compare(feature, split.threshold, above=bool(branch))
                parts.append(
                    dialect.join("and", [side, dialect.not_among(feature, others)]) if others else side
                )
        if listed[branch]:
            parts.append(dialect.among(feature, listed[branch]))
        if split.branch(None) == branch:
            parts.append(dialect.blank(feature))
        written.append(dialect.join("or", parts) if len(parts) > 1 else "".join(parts))
    return written


def _spellings(values: Sequence[float | str]) -> list[float | str]:
    """What an engine may make of each category's usual spellings; SQLite lowers only the letters A to Z."""
    spellings: list[float | str] = []
    for value in values:
        if isinstance(value, str):
            key = category_key(value)
            usual = (value, value.lower(), value.upper(), value.title(), value.capitalize(), key, f"{key}.0")
            same = [text for text in usual if category_key(text) == key]
            spellings += sorted(
                {low for text in same for low in (text.lower(), text.translate(_ASCII_LOWER))}
            )
        else:
            spellings.append(value)
    return spellings
