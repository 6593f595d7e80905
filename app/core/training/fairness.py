"""How the suggested policy treats the groups of each protected column."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from app.core.banding import quantile_edges
from app.core.decision.policy import Policy
from app.core.evaluation import auc, share, tally
from app.core.table import Column, Value
from app.core.training.columns.protected import are_adult_ages
from app.core.training.outcomes import BLANK
from app.core.training.results import Fairness, GroupTreatment
from app.core.training.training_set import TrainingSet
from app.core.training.validation import HeldOut
from app.core.values import as_text

_AGE_LIMITS = (25, 35, 45, 55, 62)
_AGE_GROUPS = ("under 25", "25 to 34", "35 to 44", "45 to 54", "55 to 61", "62 and over")
_OTHERS = "(others)"
# Smaller groups are pooled, and dropped if still this small, so that the report describes no individual.
_MIN_SHOWN = 5
_MIN_COMPARED = 30
_MAX_CODES = 10
_MAX_GROUPS = 20


def fairness(records: TrainingSet, held_out: HeldOut, policy: Policy) -> list[Fairness]:
    used = {column.name for column in records.sample.features}
    dates = [records.dates.values[position] for position in held_out.positions] if records.dates else None
    return [
        Fairness(
            column.name,
            column.name in used,
            _treatment(_groups(column, held_out.positions, dates), held_out, policy),
        )
        for column in records.protected
    ]


def _groups(column: Column, positions: Sequence[int], dates: Sequence[Value] | None) -> dict[str, list[int]]:
    """The held-out records of each group, in the order in which groups are shown."""
    values = [column.values[position] for position in positions]
    if column.type == "date":
        values = list(map(_age_on, values, dates)) if dates else [_year(value) for value in values]
    distinct = set(values) - {None}
    numbers = sorted(value for value in values if isinstance(value, float))
    if numbers and are_adult_ages(distinct):
        names = {age: _AGE_GROUPS[bisect_right(_AGE_LIMITS, age)] for age in numbers}
    elif numbers and len(distinct) > _MAX_CODES:
        names = _quarters(numbers)
    else:
        names = {number: as_text(number) for number in numbers}
    members: dict[str, list[int]] = defaultdict(list)
    for name in [*names.values(), *sorted(value for value in distinct if isinstance(value, str))]:
        members[name] = []
    for index, value in enumerate(values):
        members[names[value] if isinstance(value, float) else value or BLANK].append(index)
    return _without_small_groups(members)


def _age_on(birth: Value, day: Value) -> Value:
    if not (isinstance(birth, str) and isinstance(day, str)):
        return None
    born, then = date.fromisoformat(birth[:10]), date.fromisoformat(day[:10])
    return float(then.year - born.year - ((then.month, then.day) < (born.month, born.day)))


def _year(day: Value) -> Value:
    return float(day[:4]) if isinstance(day, str) else None


def _quarters(ordered: Sequence[float]) -> dict[float, str]:
    edges = quantile_edges(ordered, 4)
    if not edges:
        return dict.fromkeys(ordered, "any value")
    middle = [f"over {as_text(low)}, up to {as_text(high)}" for low, high in pairwise(edges)]
    names = [f"up to {as_text(edges[0])}", *middle, f"over {as_text(edges[-1])}"]
    return {number: names[bisect_left(edges, number)] for number in ordered}


def _without_small_groups(members: dict[str, list[int]]) -> dict[str, list[int]]:
    largest = set(sorted(members, key=lambda name: -len(members[name]))[:_MAX_GROUPS])
    shown: dict[str, list[int]] = {}
    others = []
    for name, group in members.items():
        if name in largest and len(group) >= _MIN_SHOWN and name != _OTHERS:
            shown[name] = group
        else:
            others += group
    return shown | ({_OTHERS: others} if len(others) >= _MIN_SHOWN else {})


def _treatment(groups: dict[str, list[int]], held_out: HeldOut, policy: Policy) -> list[GroupTreatment]:
    scores = {name: [held_out.scores[index] for index in group] for name, group in groups.items()}
    rates = {name: list(map(policy.decide, own)).count("approve") / len(own) for name, own in scores.items()}
    compared = {name for name, group in groups.items() if len(group) >= _MIN_COMPARED}
    best = max((rates[name] for name in compared), default=0.0)
    result = []
    for name, group in groups.items():
        labels = [held_out.labels[index] for index in group]
        ratio = share(rates[name], best) if name in compared else None
        area = auc(tally(scores[name], labels))
        result.append(GroupTreatment(name, len(group), rates[name], ratio, sum(labels) / len(group), area))
    return result
