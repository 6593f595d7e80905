"""Between the training form's fields and a training request."""

import fnmatch
from collections.abc import Collection, Mapping
from typing import NamedTuple

from app.core.algorithms import ALGORITHMS
from app.core.training import ColumnUse
from app.core.values import category_key, name_key
from app.errors import InvalidError
from app.schemas.training import TrainingRequest, Version
from app.web.pages import forms, typed_numbers
from app.web.pages.forms import Form

# Prefixes of the fields for each of the outcome's values, and for each column.
_OUTCOME, _USE = "outcome.", "use."
_USES = {"feature": "Use", "out": "Leave out", "protected": "Protected"}
_USES_OF_A_SUSPECT = {"out": "Leave out", "allowed_leak": "Use: known at application"}
_IN_USE = ("feature", "allowed_leak")


class ColumnChoice(NamedTuple):
    """A row of the review. Its first option is the proposed one."""

    proposal: ColumnUse
    input_name: str
    options: dict[str, str]


def outcome_field(value: str) -> str:
    return _OUTCOME + value


def for_review(dataset: str, form: Form) -> TrainingRequest:
    """The request without any choice of columns, so that each gets its own proposal."""
    marks = form.group(_OUTCOME)
    labels = {side: [value for value, mark in marks.items() if mark == side] for side in ("bad", "good")}
    if not (labels["bad"] or form["is_plain"]):
        raise InvalidError("bad_labels_needed", "Mark the outcomes that are bad loans.")
    if labels["bad"] and not labels["good"] and len(marks) > 2:
        raise InvalidError("good_labels_needed", "Mark the outcomes that are good loans too.")
    return forms.validated(
        TrainingRequest,
        dataset=dataset,
        target=form["target"],
        bad_labels=[] if form["is_plain"] else labels["bad"],
        good_labels=[] if form["is_plain"] else labels["good"],
        preset=form["preset"] or "auto",
        derived=_derived(form),
        date_column=form["date_column"] or None,
        loss_ratio=form.number("loss_ratio", "The loss ratio"),
        target_approval_rate=form.share("target_approval_rate", "The share to approve"),
    )


def for_training(dataset: str, form: Form, earlier: Version | None) -> list[TrainingRequest]:
    """One for each algorithm that was chosen. What the form has no field for is kept from `earlier`."""
    uses = form.group(_USE)
    chosen = for_review(dataset, form).model_dump() | {
        "features": [column for column, use in uses.items() if use in _IN_USE],
        "allow_leaks": [column for column, use in uses.items() if use == "allowed_leak"],
        "protected": [column for column, use in uses.items() if use == "protected"],
    }
    if not chosen["features"]:
        raise InvalidError("no_features", "Use at least one column.")
    algorithms = [form["algorithm"]]
    if form["algorithm"] == "all":
        algorithms = [name for name in ALGORITHMS if chosen["bad_labels"] or name != "scorecard"]
    asked, unused = (
        earlier.request if earlier else {},
        {name_key(name) for name in uses if uses[name] not in _IN_USE},
    )
    for setting in ("monotone", "special_codes"):
        chosen[setting] = {
            name: each for name, each in asked.get(setting, {}).items() if name_key(name) not in unused
        }
    params = {asked.get("algorithm"): asked.get("params", {})}
    return [
        forms.validated(TrainingRequest, **chosen | {"algorithm": name, "params": params.get(name, {})})
        for name in algorithms
    ]


def column_choices(
    proposals: list[ColumnUse], evidence: Mapping[str, str], unusable: Collection[str]
) -> list[ColumnChoice]:
    """The suspected leaks come first. `evidence` is that on which a training run stopped."""
    choices = []
    for proposal in proposals:
        if why := evidence.get(proposal.column):
            proposal = ColumnUse(proposal.column, "suspected_leak", f"It {why}.")
        proposed = proposal.use if proposal.use in _USES else "out"
        options = {proposed: _USES[proposed]} | ({} if proposal.column in unusable else _USES)
        is_suspect = proposal.use == "suspected_leak"
        choices.append(
            ColumnChoice(proposal, _USE + proposal.column, _USES_OF_A_SUSPECT if is_suspect else options)
        )
    return sorted(choices, key=lambda choice: choice.proposal.use != "suspected_leak")


def later_choices(form: Form) -> dict[str, str]:
    """The fields after the outcomes, which a page that cannot list the columns must still carry."""
    later = (_USE, "model", "algorithm", "date_column")
    return {name: text for name, text in form.fields.items() if name.startswith(later)}


def like(version: Version, columns: Collection[str], outcomes: Collection[str]) -> Form:
    """The form as it would have been filled in to ask for this version."""
    asked = TrainingRequest(**version.request)
    fields = {
        "model": version.model,
        "target": asked.target,
        "algorithm": asked.algorithm,
        "preset": asked.preset,
        "is_plain": "" if asked.bad_labels else "on",
        "date_column": asked.date_column or "",
        "derived": "\n".join(f"{name} = {' '.join(sql.split())}" for name, sql in asked.derived.items()),
        "loss_ratio": typed_numbers.written(asked.loss_ratio) if asked.loss_ratio else "",
    }
    if asked.target_approval_rate:
        fields["target_approval_rate"] = typed_numbers.written_percent(asked.target_approval_rate)
    for side, labels in (("bad", asked.bad_labels), ("good", asked.good_labels)):
        keys = set(map(category_key, labels))
        fields |= {outcome_field(value): side for value in outcomes if category_key(value) in keys}
    spelt = {name_key(name): name for name in (*columns, *asked.derived)}
    ignored = [
        *asked.ignore,
        *(name for glob in asked.ignore for name in fnmatch.filter(spelt, name_key(glob))),
    ]
    for use, names in (
        ("out", ignored if asked.features is None else spelt),
        ("protected", asked.protected),
        ("feature", asked.features or ()),
        ("allowed_leak", asked.allow_leaks),
    ):
        fields |= {_USE + spelt[key]: use for key in map(name_key, names) if key in spelt}
    return Form(fields)


def _derived(form: Form) -> dict[str, str]:
    parts = [line.partition("=") for line in form.lines("derived")]
    if not all(name.strip() and sql.strip() for name, _, sql in parts):
        raise InvalidError(
            "invalid_request", "Write each derived field as `name = expression`, one to a line."
        )
    return {name.strip(): sql.strip() for name, _, sql in parts}
