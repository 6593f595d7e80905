"""Everything that happens before a model is fitted: outcomes, derived fields, columns and the leak check."""

from dataclasses import dataclass, replace

from app.core.learner import Preset
from app.core.table import Column, Table
from app.core.training.columns import settings
from app.core.training.columns.selection import Selection, select_features
from app.core.training.derived import Derived, add_derived
from app.core.training.leaks import LeakSearch
from app.core.training.lookup import Columns, listed
from app.core.training.outcomes import Outcomes, read_outcomes
from app.core.training.results import ColumnUse
from app.core.training.signals import Signal, signals
from app.core.training.spec import TrainingSpec, check_spec
from app.core.training.training_set import TrainingSet, arrange
from app.core.training.validation import MIN_RECORDS
from app.errors import InvalidError


@dataclass(frozen=True)
class Choices:
    """How a request applies to a table. Its columns include the derived ones."""

    table: Table
    target: Column
    outcomes: Outcomes
    preset: Preset
    derived: Derived
    selection: Selection
    # Of the features, and of the raw fields that derived ones read.
    special_codes: dict[str, tuple[float, ...]]


@dataclass(frozen=True)
class Prepared:
    records: TrainingSet
    # The date column, unfinished loans included.
    dates: Column | None
    # What `monotone` says of the numbers that it names. None is free.
    asked_directions: dict[str, int | None]
    signals: dict[str, Signal]
    allowed_leaks: set[str]
    # Only for a credit model under `auto`.
    leaks: LeakSearch | None


def choose(table: Table, spec: TrainingSpec) -> Choices:
    check_spec(spec)
    target = Columns(table).find(spec.target, "target")
    outcomes = read_outcomes(target, spec)
    kept = [label is not None for label in outcomes.labels]
    preset: Preset = spec.preset if sum(kept) >= MIN_RECORDS else "textbook"

    read = {field for expression in spec.derived.values() for field in expression.fields}
    sources = [column for column in table.columns if column.name in read and column.type == "number"]
    codes = settings.special_codes(Columns(table), sources, spec, preset)
    table, derived = add_derived(table, spec.derived, codes)

    columns = Columns(table)
    selection = select_features(table, target, spec, preset, kept, derived.made_from)
    numbers = [column for column in selection.features if column.type == "number"]
    settings.check_special_codes(columns, [column.name for column in (*numbers, *sources)], spec)
    source_names = {column.name for column in sources}
    codes |= settings.special_codes(
        columns, [column for column in numbers if column.name not in source_names], spec, preset
    )
    return Choices(table, target, outcomes, preset, derived, selection, codes)


def prepare(choices: Choices, spec: TrainingSpec) -> Prepared:
    columns, selection = Columns(choices.table), choices.selection
    _check_any_feature(selection)
    features = [column.name for column in selection.features]
    numbers = [column.name for column in selection.features if column.type == "number"]
    asked = settings.asked_directions(columns, numbers, spec)
    dates = _date_column(columns, spec)
    made_from = choices.derived.made_from
    read = set().union(*made_from.values()).difference(features)
    sources = [column for column in choices.table.columns if column.name in read]
    records = arrange(choices.table.ids, selection, choices.outcomes, dates, sources)
    sample = replace(
        records.sample,
        monotone={name: sign for name, sign in asked.items() if sign is not None},
        special_codes={name: codes for name, codes in choices.special_codes.items() if name in numbers},
    )

    allowed = columns.names(spec.allow_leaks, "allow_leaks")
    behind = {name: made_from[name] for name in features if name in made_from}
    # What is made from an allowed leak is bound to look like one.
    allowed |= {name for name, fields in behind.items() if fields & allowed}
    by_column, leaks = {}, None
    if sample.credit:
        checked = [each for each in records.sources if any(each.name in fields for fields in behind.values())]
        by_column = signals([*sample.features, *checked], sample.labels)
        leaks = LeakSearch(by_column, allowed, features, behind) if choices.preset == "auto" else None
    return Prepared(replace(records, sample=sample), dates, asked, by_column, allowed, leaks)


def review_columns(table: Table, spec: TrainingSpec) -> list[ColumnUse]:
    """What training would do with each column but the target, and why. No model is fitted."""
    choices = choose(table, spec)
    leaks = prepare(choices, spec).leaks if choices.selection.features else None
    suspects = leaks.suspects() if leaks else {}
    return [
        ColumnUse(use.column, "suspected_leak", f"It {suspects[use.column]}.")
        if use.column in suspects
        else use
        for use in choices.selection.uses
    ]


def _check_any_feature(selection: Selection) -> None:
    if not selection.features:
        reasons = listed([f"{use.column} ({use.use})" for use in selection.uses]) or "nothing"
        raise InvalidError(
            "no_features",
            f"No column is left to learn from. Left out: {reasons}. Add columns that describe the "
            "applicant, or name those to use in features.",
        )


def _date_column(columns: Columns, spec: TrainingSpec) -> Column | None:
    if spec.date_column is None:
        return None
    column = columns.find(spec.date_column, "date_column")
    if column.type != "date":
        raise InvalidError(
            "not_a_date_column",
            f"date_column names {column.name!r}, which is a {column.type} column. Name the column that "
            "holds the date of each loan, or import this one as a date.",
        )
    return column
