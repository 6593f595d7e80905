"""What names suggest about leaks. A name alone never stops training."""

import re
from collections.abc import Collection
from functools import lru_cache

from app.core.column_names import name_words

_AFTERWARDS = re.compile(
    r"recover|settle|hardship|forbear|reposses|foreclos|(writ(e|ten)|charged?|paid) ?off|\brepaid|\bfinal\b"
    r"|\b(last|latest|next|total) (re)?(payment|pymnt|pmt|paid|rec|received)\b"
    r"|\b(out|outstanding|remaining|paid|received) (principal|prncp)|\b(principal|interest) (paid|received)"
    r"|\b(after|post|since) (origination|funding|disbursal|disbursement|default)"
)
_BEFOREHAND = re.compile(r"\b(prior|prev|previous|past|history|historic|within|ever|other|bureau)\b")

# Words that many unrelated columns share.
_COMMON = re.compile(
    r"\w{1,2}|account|amn?t|amount|annual|applicant|avg|bal|balance|borrower|bureau|client|col|column|count"
    r"|credit|current|customer|days|debt|feature|field|flag|has|income|interest|loan|max|min|monthly|months"
    r"|mths|num|number|pay|payment|pct|rate|ratio|score|status|sum|the|tot|total|type|value|var|years"
)


def sounds_like_afterwards(name: str) -> bool:
    """Whether the name speaks of something that happens to a loan once it is made."""
    words = " ".join(_words(name))
    return bool(_AFTERWARDS.search(words)) and not _BEFOREHAND.search(words)


def look_alikes(suspect: str, names: Collection[str]) -> list[str]:
    """The names that begin as the suspect's does, up to its first telling word, or hold all such words."""
    words = _words(suspect)
    telling = [word for word in words if not _COMMON.fullmatch(word)]
    if not telling:
        return []
    start = words[: words.index(telling[0]) + 1]
    alike = [
        name for name in names if _words(name)[: len(start)] == start or set(_words(name)) >= set(telling)
    ]
    if len(alike) > max(len(names) / 2, 2):
        return []  # a word that most columns have says nothing about any of them
    return [name for name in alike if not _BEFOREHAND.search(" ".join(_words(name)))]


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(name_words(re.sub(r"\d+", " ", name)))
