"""Choosing the columns that a model learns from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

from app.core.learner import Preset
from app.core.table import Column, Table, Value
from app.core.training.columns.identifiers import identifies_customer, why_identifier
from app.core.training.columns.locations import why_location
from app.core.training.columns.periods import why_period
from app.core.training.columns.protected import why_protected
from app.core.training.lookup import Columns
from app.core.training.results import ColumnUse, ExclusionReason
from app.core.training.spec import TrainingSpec
from app.errors import InvalidError


class _Objection(NamedTuple):
    """What speaks against a column as a feature."""

    kind: ExclusionReason
    reason: str


@dataclass(frozen=True)
class Selection:
    """Columns are in file order and hold all of the table's records."""

    uses: list[ColumnUse]
    features: list[Column]
    # The columns whose groups the fairness report compares.
    protected: list[Column]
    # The features that are protected, or a location, or are derived from such a column.
    protected_used: list[str]
    locations_used: list[str]
    # The column that shows which loans are one customer's, if any has more than one.
    customers: Column | None


def select_features(
    table: Table,
    target: Column,
    spec: TrainingSpec,
    preset: Preset,
    kept: Sequence[bool],
    made_from: Mapping[str, Collection[str]],
) -> Selection:
    """`kept` marks the records that have an outcome. `made_from` has the fields behind each derived one."""
    columns = Columns(table)
    named = None
    if spec.features is not None:
        named = {_usable(columns.find(name, "features"), target, table.id_column) for name in spec.features}
    ignored = columns.matching(spec.ignore, "ignore")
    declared = columns.names(spec.protected, "protected")
    others = [column for column in table.columns if column is not target]
    found: dict[str, _Objection] = {}
    uses, features, customers = [], [], []
    for column in others:
        name, distinct = column.name, set(column.values) - {None}
        objection = _inherited(made_from.get(name, ()), found) or _recognised(
            column, distinct, name == table.id_column, name in declared, name in made_from
        )
        if objection:
            found[name] = objection
            if objection.kind == "identifier" and _groups_loans(column, distinct):
                customers.append((not identifies_customer(column, distinct), len(distinct), name))
        # The textbook algorithms take whatever can be computed with, unless the request bars it.
        is_barred = objection and (objection.kind == "identifier" or not declared.isdisjoint(
            [name, *made_from.get(name, ())]
        ))  # fmt: skip
        objection = (objection if preset == "auto" or is_barred else None) or _unusable(column, kept, preset)
        uses.append(use := _use(name, objection, named, ignored))
        if use.use == "feature":
            features.append(replace(column, type="category") if column.type == "text" else column)

    def of_kind(kind: ExclusionReason, among: Sequence[Column]) -> list[Column]:
        return [column for column in among if column.name in found and found[column.name].kind == kind]

    return Selection(
        uses,
        features,
        [
            each
            for each in of_kind("protected", others)
            if each.name in declared or each.name not in made_from
        ],
        [column.name for column in of_kind("protected", features)],
        [column.name for column in of_kind("location", features)],
        columns.find(min(customers)[-1], "customers") if customers else None,
    )


def _use(name: str, objection: _Objection | None, named: set[str] | None, ignored: set[str]) -> ColumnUse:
    if named is not None and name in named:
        return ColumnUse(name, "feature", "The request names it.")
    if named is None and name in ignored:
        return ColumnUse(name, "ignored", "The request leaves it out.")
    if objection:
        return ColumnUse(name, *objection)
    if named is not None:
        return ColumnUse(name, "ignored", "The request names other features.")
    return ColumnUse(name, "feature", "Nothing speaks against it.")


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


def _inherited(sources: Collection[str], found: Mapping[str, _Objection]) -> _Objection | None:
    for kind, words in (("protected", "is protected"), ("location", "is a location")):
        for source in sorted(sources):
            if source in found and found[source].kind == kind:
                return _Objection(found[source].kind, f"It is derived from {source!r}, which {words}.")
    return None


def _recognised(
    column: Column, distinct: Collection[Value], is_id: bool, is_declared: bool, is_derived: bool
) -> _Objection | None:
    if is_id:
        return _Objection("identifier", "It holds the records' ids.")
    as_identifier = None if is_derived and column.type == "number" else why_identifier(column, distinct)
    if not as_identifier:
        if why := "The request calls it protected." if is_declared else why_protected(column, distinct):
            return _Objection("protected", why)
        if column.type != "date" and (why := why_location(column, distinct)):
            return _Objection("location", why)
        if column.type != "date" and (why := why_period(column, distinct)):
            return _Objection("date", why)
    return _Objection("identifier", as_identifier) if as_identifier else None


def _unusable(column: Column, kept: Sequence[bool], preset: Preset) -> _Objection | None:
    if preset == "auto" and _is_constant(column.values, kept):
        return _Objection("constant", "It is the same for every record that has an outcome.")
    if column.type == "date":
        return _Objection("date", "It is a date, and new applicants will have later ones.")
    return _Objection("text", "It is free text.") if column.type == "text" else None


def _is_constant(values: Sequence[Value], kept: Sequence[bool]) -> bool:
    remaining = compress(values, kept)
    first = next(remaining)
    return all(value == first for value in remaining)


def _groups_loans(column: Column, distinct: Collection[Value]) -> bool:
    """Whether an identifier repeats. One that is not named as a customer's must do so by more than a slip."""
    filled = len(column.values) - column.values.count(None)
    return len(distinct) < (1 if identifies_customer(column, distinct) else 0.9) * filled
