"""Values as people read them. These are the templates' filters."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import orjson
from markupsafe import Markup, escape

from app.core.algorithms import ALGORITHMS
from app.core.values import as_text
from app.schemas.common import NAME_PATTERN

_UNDEFINED = "\N{EN DASH}"
# XML cannot hold the control characters, and the bidirectional ones would reorder the text around them.
_UNSHOWABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_QUOTED = re.compile("`([^`]+)`")
_A_CALL = r"with (GET|PUT|POST|PATCH|DELETE) /v1/\S+( \{[^}]*\})?\."
# What the services' messages say to programmers, and what a page says in its place.
_FOR_PEOPLE = {
    re.compile(rf", or [^.,]* {_A_CALL}"): ".",
    re.compile(rf"(?<=\.) [^.]* {_A_CALL}"): "",
    re.compile(rf"(\w+\.)?(\w+): String should match pattern '{re.escape(NAME_PATTERN)}'"): (
        r"The \2 can hold only letters from A to Z, digits, hyphens and underscores, up to 100 of them"
    ),
    re.compile(r"(\w+\.)?(\w+): Field required"): r"The \2 is missing",
    re.compile(r"String should match pattern '.*?'(?=\.)"): "This cannot be used as it is written",
    re.compile(r"Send null if"): "Leave it empty if",
    re.compile(r"send `supersedes`: \d+"): "send your review again",
    re.compile(r"policy: approve_below must not be greater than decline_above"): (
        "The cut-off for approving must not be above the one for declining"
    ),
    re.compile(r"policy\.adjustable names"): "The counter-offers name",
    re.compile(r"policy\.refer_if_missing names"): "The blanks to refer include",
    re.compile(r"policy\.reasons names"): "The wording names",
    re.compile(r"(?<=\. )policy: "): "In a policy, ",
    re.compile(r"set `force`"): "tick “Go ahead anyway”",
    re.compile(r"Send them too, change part of the policy with PATCH"): "Keep one",
}
_WORDS = {
    **{name: algorithm.title for name, algorithm in ALGORITHMS.items()},
    "increasing": "Risk rises with it",
    "decreasing": "Risk falls with it",
    "free": "Risk may turn",
    "no_effect": "Its size has no effect",
    "running": "Under way",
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
    """A service's message, which puts names between backticks."""
    for pattern, replacement in _FOR_PEOPLE.items():
        detail = pattern.sub(replacement, detail)
    return Markup(_QUOTED.sub(r"<code>\1</code>", str(escape(visible(detail)))))


def _short(value: object) -> str:
    """As `cell`, but without the long tail of a computed ratio."""
    if isinstance(value, float) and value != round(value, 4):
        return f"{value:.4g}" if abs(value) < 1 else f"{value:.3f}"
    return _cell(value)


def _labelled(rows: Markup, heads: Sequence[str]) -> Markup:
    """Gives each cell its column's name, which a phone shows in place of the table's head."""

    def label(row: str) -> str:
        names = (escape(head.removesuffix("#")) for head in heads)
        return re.sub("<td", lambda _: f'<td data-label="{next(names, "")}"', row)

    return Markup("<tr".join(map(label, str(rows).split("<tr"))))


def _counted(counts: Mapping[str, int], label: str | None) -> str:
    """How many of a node's records have this label."""
    return f"{max(counts.values()) if label is None else counts[label]:,} of {sum(counts.values()):,}"


FILTERS: dict[str, Callable[..., str]] = {
    "whole": _number(",.0f"),
    "percent": _number(".1%"),
    "measure": _number("z.3f"),
    "ratio": _number(".2f"),
    "cutoff": _cutoff,
    "rounded": _number(",.9g"),
    "grouped": _number(",.15g"),
    "counted": _counted,
    "when": _when,
    "cell": _cell,
    "short": _short,
    "labelled": _labelled,
    "words": _words,
    "prose": _prose,
}
