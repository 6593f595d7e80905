"""The words in a column's name."""

import re

# Between words: punctuation, or the step up to a capital in `loanAmount` and `FICOScore`.
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def split_name(name: str) -> list[str]:
    """The words of a column's name, as they are written."""
    return [word for word in _WORD_BREAK.split(name) if word]


def name_words(name: str) -> list[str]:
    """The words of a column's name, in lower case."""
    return [word.lower() for word in split_name(name)]
