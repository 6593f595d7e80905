"""The fields that scoring reads from an applicant, for a version under a policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.core.expressions import Expression, FieldType
from app.core.serving.features import Feature
from app.core.serving.model import Profile
from app.core.values import ColumnFormat


@dataclass(frozen=True)
class InputField:
    """A field that a caller sends."""

    name: str
    format: ColumnFormat
    required: bool
    # What training saw of it. None for a field that only the policy's rules read.
    seen: Feature | None = None
    # It must say yes or no.
    is_flag: bool = False


def input_fields(profile: Profile, rule_fields: Mapping[str, FieldType]) -> list[InputField]:
    """The raw features in the learner's order, then the sources of derived fields, then the rules' own."""
    fields = {
        each.name: InputField(
            each.name,
            each.format,
            each.required or each.name in rule_fields,
            each if each.is_checked else None,
        )
        for each in (*profile.features, *profile.sources)
        if each.name not in profile.derived
    }
    for name, kind in rule_fields.items():
        format = profile.formats.get(name) or ColumnFormat("category" if kind in ("flag", "any") else kind)
        fields.setdefault(name, InputField(name, format, required=True, is_flag=kind == "flag"))
    return list(fields.values())


def raw_fields(expressions: Sequence[Expression], derived: Mapping[str, Expression]) -> dict[str, FieldType]:
    """The sent fields on which these expressions rest, directly or through derived ones."""
    fields: dict[str, FieldType] = {}
    for expression in expressions:
        for name, kind in expression.fields.items():
            if name not in derived and fields.get(name, "any") == "any":
                fields[name] = kind
    needed = {name for expression in expressions for name in expression.fields}
    # A derived field rests only on earlier ones.
    for name, expression in reversed(list(derived.items())):
        if name in needed:
            needed.update(expression.fields)
            fields |= {each: kind for each, kind in expression.fields.items() if each not in derived}
    return fields
