"""Columns of yes and no, which each program spells in its own way."""

from collections.abc import Iterable

from app.core.values.formats import USUAL_MISSING
from app.core.values.text import category_key

_PAIRS = [("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1")]
_MAX_KEYS = 2 * len(_PAIRS)


def flag_spellings(categories: Iterable[str]) -> tuple[str, ...]:
    """A column's own spellings of no and yes, if it holds only pairs such as N and Y, or blanks."""
    spelt: dict[str, str] = {}
    for category in categories:
        if (key := category_key(category)) not in USUAL_MISSING:
            spelt.setdefault(key, category)
        if len(spelt) > _MAX_KEYS:
            return ()
    pairs = [(spelt[no], spelt[yes]) for no, yes in _PAIRS if no in spelt and yes in spelt]
    return pairs[0] if pairs and 2 * len(pairs) == len(spelt) else ()


def flag_synonyms(spellings: tuple[str, ...]) -> dict[str, str]:
    """The column's own spelling for the key of each other way to write no or yes."""
    own = tuple(map(category_key, spellings))
    return {key: word for pair in _PAIRS if pair != own for key, word in zip(pair, spellings, strict=True)}
