"""Describing the fields that scoring will read."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from app.core.learner import Sample
from app.core.serving.features import Feature, describe
from app.core.table import Column
from app.core.training.preparation import Choices
from app.core.values import ColumnFormat


def describe_fields(
    choices: Choices, sample: Sample, sources: Sequence[Column], importances: Sequence[float]
) -> tuple[list[Feature], list[Feature]]:
    """The features, in the sample's order, and the other raw fields that derived ones read."""
    derived = choices.derived.expressions
    effective = {column.name for column, share in zip(sample.features, importances, strict=True) if share > 0}
    required = effective | choices.derived.raw_fields(effective)
    identifiers = {use.column for use in choices.selection.uses if use.use == "identifier"}

    def described(column: Column) -> Feature:
        name, format = column.name, ColumnFormat(column.type)
        if column.type in ("date", "text") or name in identifiers:
            # Each new applicant has a value of their own, so there is nothing to keep or to check.
            blanks = column.values.count(None)
            return Feature(name, format, blanks, (), required=name in required)
        feature = describe(column, format, choices.special_codes.get(name, ()), choices.preset == "auto")
        feature = replace(feature, direction=sample.monotone.get(name), required=name in required)
        return _with_rounded_range(feature) if name in derived else feature

    raw_sources = [column for column in sources if column.name not in derived]
    return list(map(described, sample.features)), list(map(described, raw_sources))


def _with_rounded_range(feature: Feature) -> Feature:
    """An erasure cannot look up a derived number in the dataset, so its range must be nobody's value."""
    if feature.low is None or feature.high is None:
        return feature
    low = Context(2, ROUND_FLOOR).create_decimal(repr(feature.low))
    high = Context(2, ROUND_CEILING).create_decimal(repr(feature.high))
    return replace(feature, low=float(low), high=float(high))
