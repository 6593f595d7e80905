"""Values as people read them. These are the templates' filters."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import orjson
from markupsafe import Markup, escape

from app.core.values import as_text

_UNDEFINED = "\N{EN DASH}"
# XML cannot hold the control characters, and the bidirectional ones would reorder the text around them.
_UNSHOWABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_QUOTED = re.compile("`([^`]+)`")
_WORDS = {
    "id3": "Decision tree",
    "knn": "Nearest neighbours",
    "forest": "Forest",
    "cross_validation": "Cross-validation",
    "holdout": "Hold-out sample",
}


def visible(value: Any) -> Any:
    """Spells out the characters that cannot be shown. Markup is left as it is."""
    if type(value) is not str:
        return value
    return _UNSHOWABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), value)


def _number(pattern: str) -> Callable[[float | None], str]:
    return lambda value: _UNDEFINED if value is None else format(value, pattern)


def _cutoff(probability: float) -> str:
    """Unrounded, but for what multiplying by 100 adds."""
    return f"{100 * probability:.12g}%"


def _when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _cell(value: object) -> str:
    if isinstance(value, dict | list):
        return orjson.dumps(value).decode()
    return as_text(value) or "(blank)"


def _words(code: str) -> str:
    return _WORDS.get(code) or code.replace("_", " ").capitalize()


def _prose(detail: str) -> Markup:
    """The services' messages put names between backticks."""
    return Markup(_QUOTED.sub(r"<code>\1</code>", str(escape(visible(detail)))))


FILTERS: dict[str, Callable[..., str]] = {
    "whole": _number(",.0f"),
    "percent": _number(".1%"),
    "measure": _number(".3f"),
    "ratio": _number(".2f"),
    "cutoff": _cutoff,
    "when": _when,
    "cell": _cell,
    "words": _words,
    "prose": _prose,
}
