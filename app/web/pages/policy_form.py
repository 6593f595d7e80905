"""Between the policy form's fields and a policy. A policy that is drawn and sent back is the same policy."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import orjson

from app.core.values import BadValueError, name_key
from app.core.values.numbers import parse_number
from app.errors import InvalidError
from app.schemas.policies import PointsChoice, PolicyChoice, ReasonChoice
from app.web.pages import forms, typed_numbers
from app.web.pages.forms import Form

_CUTOFFS = {"approve_below": "The cut-off for approving", "decline_above": "The cut-off for declining"}
# A term is a column of the grades' table: `term.2.name` heads the cells `grade.N.2`.
_ROW_NUMBER = {
    "rule": r"rule\.(\d{1,5})\.",
    "grade": r"grade\.(\d{1,5})\.",
    "term": r"(?:term|grade\.\d+)\.(\d{1,5})(\.name)?$",
}
_LISTS = ("refer_if_missing", "adjustable")


def fields_of(policy: PolicyChoice) -> dict[str, str]:
    fields = {
        name: typed_numbers.written_percent(share)
        for name in _CUTOFFS
        if (share := getattr(policy, name)) is not None
    }
    fields |= {name: typed_numbers.written(value) for name, value in policy.points}
    for at, rule in enumerate(policy.rules):
        fields |= {f"rule.{at}.{part}": text for part, text in rule}
    terms = list(dict.fromkeys(chain.from_iterable(grade.terms for grade in policy.grades)))
    fields |= {f"term.{at}.name": name for at, name in enumerate(terms)}
    for at, grade in enumerate(policy.grades):
        fields[f"grade.{at}.grade"] = grade.grade
        fields[f"grade.{at}.below"] = typed_numbers.written_percent(grade.below)
        fields |= {f"grade.{at}.{terms.index(name)}": _written(value) for name, value in grade.terms.items()}
    for feature, wording in policy.reasons.items():
        fields |= {f"{part}.{feature}": text for part, text in wording if text}
    return fields | {f"{part}.{name}": "on" for part in _LISTS for name in getattr(policy, part)}


def policy_of(form: Form) -> PolicyChoice:
    return forms.validated(
        PolicyChoice,
        **{name: form.share(name, label) for name, label in _CUTOFFS.items()},
        points={
            name: form.number(name, "A number of the scale")
            for name in PointsChoice.model_fields
            if form[name]
        },
        rules=[_rule(form, at) for at in rows(form, "rule")],
        grades=[_grade(form, at) for at in rows(form, "grade")],
        reasons={feature: _wording(form, feature) for feature in worded(form)},
        refer_if_missing=list(form.group("refer_if_missing.")),
        adjustable=[*form.group("adjustable."), *filter(None, [form["another_adjustable"]])],
    )


def is_of_policy(field: str) -> bool:
    return "." in field or field in _CUTOFFS or field in PointsChoice.model_fields


def rows(form: Form, kind: str) -> list[int]:
    """The numbers of the rules, grades or terms in which something is typed, and that are not removed."""
    filled = {at for at, name in _cells(form, kind) if form[name] and not name.endswith(".then")}
    return sorted(at for at in filled if not form[f"{kind}.{at}.remove"])


def rows_to_draw(form: Form, kind: str, spare: int) -> list[int]:
    """With empty ones to type in. They take no number that the form has held."""
    first = max((at for at, _ in _cells(form, kind)), default=-1) + 1
    return [*rows(form, kind), *range(first, first + spare)]


def worded(form: Form) -> list[str]:
    """The features for which the lender has typed some wording."""
    groups = (form.group(f"{part}.").items() for part in ReasonChoice.model_fields)
    return list(dict.fromkeys(feature for feature, text in chain.from_iterable(groups) if text.strip()))


def with_chosen(offered: Iterable[str], chosen: Iterable[str]) -> list[str]:
    """What was chosen for another version is still drawn, so that it is never dropped unseen."""
    names = {name_key(name): name for name in offered}
    return [*names.values(), *(name for name in chosen if name_key(name) not in names)]


def _cells(form: Form, kind: str) -> list[tuple[int, str]]:
    """The fields of this kind of row, each with the row's number."""
    found = (re.match(_ROW_NUMBER[kind], name) for name in form.fields)
    return [(int(each[1]), each.string) for each in found if each]


def _rule(form: Form, at: int) -> dict[str, str]:
    rule = {part: form[f"rule.{at}.{part}"] for part in ("when", "then", "code", "text")}
    if not all(rule.values()):
        raise InvalidError(
            "invalid_policy", "Each rule needs a condition, a code, and what the applicant is told."
        )
    return rule


def _grade(form: Form, at: int) -> dict[str, object]:
    name, below = form[f"grade.{at}.grade"], form.share(f"grade.{at}.below", "A grade's limit")
    cells = {term: text.strip() for term, text in form.group(f"grade.{at}.").items() if term.isdecimal()}
    terms = {form[f"term.{term}.name"]: _term(text) for term, text in cells.items() if text}
    if not name or below is None or "" in terms:
        raise InvalidError("invalid_policy", "Each grade needs a name and a limit, and each term a name.")
    return {"grade": name, "below": below, "terms": terms}


def _wording(form: Form, feature: str) -> dict[str, str]:
    parts = {part: text for part in ReasonChoice.model_fields if (text := form[f"{part}.{feature}"])}
    if "text" not in parts:
        raise InvalidError("invalid_policy", f"Your wording for `{feature}` needs its text for a value.")
    return {"code": feature} | parts


def _term(text: str) -> object:
    """A number, true, false or null where it reads as one. Anything else, or anything in quotes, is text."""
    if (written := parse_number(text)) and not written.unit:
        try:
            number = typed_numbers.read(text)
        except BadValueError as error:
            raise InvalidError("invalid_policy", f"The term {text} {error}.") from None
        return int(number) if number.is_integer() and not text.endswith((".0", ",0")) else number
    with suppress(orjson.JSONDecodeError):
        if not isinstance(value := orjson.loads(text), list | dict):
            return value
    return text


def _written(term: object) -> str:
    if isinstance(term, float) and not term.is_integer():
        return typed_numbers.written(term)
    with suppress(InvalidError):
        if isinstance(term, str) and term.isprintable() and term and _term(term.strip()) == term:
            return term
    return orjson.dumps(term).decode()
