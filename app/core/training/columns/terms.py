"""Looking for listed words in a column's name or values, whatever their case and accents."""

import re
import unicodedata
from collections.abc import Collection
from heapq import nsmallest

from app.core.column_names import name_words
from app.core.table import Value

_PLAIN_LETTERS = str.maketrans({"ı": "i", "ł": "l", "Ł": "L", "ß": "ss"})  # noqa: RUF001
# Chinese and Japanese put no spaces between words.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")
_MAX_LENGTH = 200
_MAX_VALUES_READ = 500


def plain(text: str) -> str:
    """The words of a name or value in lower case, without accents and with one space between them."""
    letters = unicodedata.normalize("NFKD", text[:_MAX_LENGTH].translate(_PLAIN_LETTERS))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(name_words(_UNSPACED.sub(r" \g<0> ", re.sub(r"\d+", r" \g<0> ", bare))))


def some_texts(distinct: Collection[Value]) -> list[str]:
    """Enough of a column's values to judge it by, and the same ones in every process."""
    return nsmallest(_MAX_VALUES_READ, map(str, distinct), key=lambda text: text[::-1])


class Terms:
    """Words and phrases, written with commas or line breaks between them.

    A term matches whole words, or with a closing `*` their beginning. The words of a phrase may be run
    together. A Chinese or Japanese term matches anywhere.
    """

    def __init__(self, *tables: str) -> None:
        self._tables = tables
        self._compiled: re.Pattern[str] | None = None

    def found_in(self, words: str) -> bool:
        """`words` is `plain` text."""
        return self._pattern().search(words) is not None

    def removed_from(self, words: str) -> str:
        return " ".join(self._pattern().sub(" ", words).split())

    def _pattern(self) -> re.Pattern[str]:
        if self._compiled is None:  # not on import, as most processes never train
            terms = {term.strip() for table in self._tables for term in re.split("[,\n]", table)} - {""}
            longest_first = sorted(terms, key=lambda term: (-len(term), term))
            self._compiled = re.compile("|".join(map(_expression, longest_first)))
        return self._compiled


def _expression(term: str) -> str:
    words = " ?".join(plain(term).split())
    if _UNSPACED.search(words):
        return words
    return rf"\b{words}\w*" if term.endswith("*") else rf"\b{words}\b"
