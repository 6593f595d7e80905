"""Choosing the columns that a model learns from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

from app.core.learner import Preset
from app.core.table import Column, Table, Value
from app.core.training.columns.identifiers import is_identifier
from app.core.training.columns.protected import is_protected
from app.core.training.lookup import Columns, listed
from app.core.training.results import Excluded, ExclusionReason
from app.core.training.spec import TrainingSpec
from app.errors import InvalidError

_Setting = TypeVar("_Setting")


@dataclass(frozen=True)
class Selection:
    """Columns are in file order and hold all of the table's records."""

    features: list[Column]
    excluded: list[Excluded]
    protected: list[Column]
    monotone: dict[str, int]
    special_codes: dict[str, tuple[float, ...]]


def select_features(
    table: Table, target: Column, spec: TrainingSpec, preset: Preset, kept: Sequence[bool]
) -> Selection:
    """`kept` marks the records that have an outcome."""
    columns = Columns(table)
    named = None
    if spec.features is not None:
        named = {_usable(columns.find(name, "features"), target, table.id_column) for name in spec.features}
    ignored = columns.matching(spec.ignore, "ignore")
    declared = columns.names(spec.protected, "protected")
    features, excluded, protected = [], [], []
    for column in table.columns:
        if column is target:
            continue
        distinct = set(column.values) - {None}
        identifier = column.name == table.id_column or is_identifier(column, distinct)
        sensitive = not identifier and (column.name in declared or is_protected(column, distinct))
        barred = sensitive and (preset == "auto" or column.name in declared)
        reason = _unfit(column, identifier, barred, kept if preset == "auto" else None)
        if named is not None:
            reason = None if column.name in named else reason or "ignored"
        elif column.name in ignored:
            reason = "ignored"
        if reason:
            excluded.append(Excluded(column.name, reason))
        else:
            features.append(replace(column, type="category") if column.type == "text" else column)
        if sensitive:
            protected.append(column)
    _check_any(features, excluded)
    directions = _by_number_feature(columns, features, spec.monotone, "monotone")
    codes = _by_number_feature(columns, features, spec.special_codes, "special_codes")
    return Selection(
        features,
        excluded,
        protected,
        {name: 1 if direction == "increasing" else -1 for name, direction in directions.items()},
        {name: tuple(sorted(set(map(float, numbers)))) for name, numbers in codes.items()},
    )


def _usable(column: Column, target: Column, id_column: str | None) -> str:
    """The name of a column that was asked for as a feature, if it can be one."""
    if column is target:
        fault = "is the target"
    elif column.name == id_column:
        fault = "holds the records' ids"
    elif column.type == "date":
        fault = "is a date, and new applicants will have later ones than any in training"
    else:
        return column.name
    raise InvalidError("unusable_feature", f"{column.name!r} {fault}. Remove it from features.")


def _unfit(
    column: Column, identifier: bool, barred: bool, kept: Sequence[bool] | None
) -> ExclusionReason | None:
    """With `kept`, a column that is the same for all of those records is unfit too."""
    if identifier:
        return "identifier"
    if barred:
        return "protected"
    if kept is not None and _is_constant(column.values, kept):
        return "constant"
    return column.type if column.type == "date" or column.type == "text" else None


def _is_constant(values: Sequence[Value], kept: Sequence[bool]) -> bool:
    remaining = compress(values, kept)
    first = next(remaining)
    return all(value == first for value in remaining)


def _check_any(features: Collection[Column], excluded: Sequence[Excluded]) -> None:
    if not features:
        reasons = listed([f"{entry.column} ({entry.reason})" for entry in excluded]) or "nothing"
        raise InvalidError(
            "no_features",
            f"No column is left to learn from. Left out: {reasons}. Add columns that describe the "
            "applicant, or name those to use in features.",
        )


def _by_number_feature(
    columns: Columns, features: Sequence[Column], given: Mapping[str, _Setting], setting: str
) -> dict[str, _Setting]:
    by_feature = {columns.find(name, setting).name: value for name, value in given.items()}
    numbers = {column.name for column in features if column.type == "number"}
    if wrong := sorted(set(by_feature) - numbers):
        raise InvalidError(
            "not_a_number_feature",
            f"{setting} only applies to number columns that the model uses. Remove {listed(wrong)} from it.",
        )
    return by_feature
