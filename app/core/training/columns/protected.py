"""Recognising a protected characteristic, by a column's name or by its values."""

import re
from collections.abc import Collection
from typing import NamedTuple

from app.core.table import Column, Value
from app.core.training.columns import protected_words as words
from app.core.training.columns.terms import Terms, plain


class _Known(NamedTuple):
    label: str
    names: Terms
    bare_names: Terms
    values: Terms | None
    any_values: Terms


_KNOWN = [
    _Known(
        label,
        Terms(each.names),
        Terms(each.bare_names, each.values),
        Terms(each.values) if each.values else None,
        Terms(each.values, each.weak_values),
    )
    for label, each in words.CHARACTERISTICS.items()
]
_ASSISTANCE, _BARE_ASSISTANCE = Terms(words.PUBLIC_ASSISTANCE), Terms(words.BARE_PUBLIC_ASSISTANCE)
_AGE, _PEOPLE = Terms(words.AGE), Terms(words.PEOPLE)
_THINGS_WITH_AGE, _OTHER_SUBJECTS = Terms(words.THINGS_WITH_AGE), Terms(words.OTHER_SUBJECTS)
_FILLER = Terms(words.FILLER, words.PEOPLE)
_ALL_BARE_NAMES = Terms(*(table for each in words.CHARACTERISTICS.values() for table in each[1:]))
_RUN_TOGETHER_AGE = re.compile(r"\b(applicant|borrower|client|cust|customer|person|holder|owner)s?age\b")

# Initials for the two sexes, and what may stand beside them for an unknown one.
_SEX_INITIALS = ({"m", "f"}, {"м", "ж"})
_NOT_STATED = {"u", "x", "o", "n", "d", "na", "n a", "xna", "other", "unknown", ""}
_MAX_GROUPS = 250


def why_protected(column: Column, distinct: Collection[Value]) -> str | None:
    """What shows it, if anything does. `distinct` holds the column's values, blank apart."""
    name = plain(column.name)
    if label := _by_name(name, distinct):
        return f"Its name stands for {label}."
    about_people = _PEOPLE.found_in(name) or not _OTHER_SUBJECTS.found_in(name)
    if column.type == "category" and len(distinct) <= _MAX_GROUPS and about_people:
        label = _by_values({plain(str(value)) for value in distinct})
    return f"Its values show {label}." if label else None


def are_adult_ages(distinct: Collection[Value]) -> bool:
    """Allows for a few stray values, such as 0 or 999 for unknown."""
    plausible = sum(isinstance(value, float) and 16 <= value <= 110 for value in distinct)
    return plausible >= 0.85 * len(distinct) > 0


def _by_name(name: str, distinct: Collection[Value]) -> str | None:
    if _ASSISTANCE.found_in(name) or (_BARE_ASSISTANCE.found_in(name) and _is_all(name, _BARE_ASSISTANCE)):
        return "public assistance"
    for known in _KNOWN:
        if known.names.found_in(name) or (known.bare_names.found_in(name) and _is_all(name, _ALL_BARE_NAMES)):
            return known.label
    return "age" if _is_persons_age(name, distinct) else None


def _is_all(name: str, terms: Terms) -> bool:
    """Whether the name says nothing but these terms."""
    return not _FILLER.removed_from(terms.removed_from(name)).strip("0123456789 ")


def _is_persons_age(name: str, distinct: Collection[Value]) -> bool:
    name = name.partition(" at ")[0]  # `age_at_loan_start` is not the loan's age
    if not _AGE.found_in(name):
        return bool(_RUN_TOGETHER_AGE.search(name))
    if _THINGS_WITH_AGE.found_in(name):
        # The owner is the noun that stands nearest: `account_holder_age`, but `customer_account_age`.
        before, _, after = name.partition("age")
        nearest = before.split()[-1:] or [word for word in after.split() if word not in ("of", "the")][-1:]
        return _PEOPLE.found_in(" ".join(nearest))
    return _is_all(name, _AGE) or _PEOPLE.found_in(name) or are_adult_ages(distinct)


def _by_values(values: set[str]) -> str | None:
    if values - _NOT_STATED in _SEX_INITIALS:
        return "sex"
    if any(_ASSISTANCE.found_in(value) or value == "benefits" for value in values):
        return "public assistance"
    for known in _KNOWN:
        is_seen = known.values and any(map(known.values.found_in, values))
        if is_seen and sum(map(known.any_values.found_in, values)) >= max(2, len(values) / 3):
            return known.label
    return None
