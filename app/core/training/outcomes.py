"""Which records are good, bad or neither, or which class each is in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.core.learner import BAD, GOOD
from app.core.table import Column, Value
from app.core.training.lookup import listed, suggestion
from app.core.training.spec import TrainingSpec
from app.core.values import as_text, category_key
from app.errors import InvalidError

BLANK = "(blank)"

MAX_CLASSES = 250
# Past this many values, a target must look like a set of classes and not like a measurement.
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Outcomes:
    """`labels` has a class number for each of the table's records, or None where it is left out."""

    labels: Sequence[int | None]
    classes: tuple[str, ...]
    bad_labels: list[str]
    good_labels: list[str]
    left_out: dict[str, int]

    @property
    def credit(self) -> bool:
        return bool(self.bad_labels)


def read_outcomes(target: Column, spec: TrainingSpec) -> Outcomes:
    counts = Counter(target.values)
    blanks = counts.pop(None, 0)
    _check_target(target, counts)
    spelling = {value: as_text(value) for value in sorted(counts, key=lambda v: (-counts[v], as_text(v)))}
    if spec.bad_labels:
        good, bad = _sides(target.name, spelling, spec)
        _check_bad_loans(sum(counts[value] for value in bad))
        numbers = dict.fromkeys(good, GOOD) | dict.fromkeys(bad, BAD)
        good_labels, bad_labels = [spelling[value] for value in good], [spelling[value] for value in bad]
        classes: tuple[str, ...] = (_side_name(good_labels, "good"), _side_name(bad_labels, "bad"))
    else:
        numbers = {value: number for number, value in enumerate(spelling)}
        good_labels, bad_labels, classes = [], [], tuple(spelling.values())
    left_out = {label: counts[value] for value, label in spelling.items() if value not in numbers}
    if blanks:
        left_out[BLANK] = left_out.get(BLANK, 0) + blanks
    return Outcomes(list(map(numbers.get, target.values)), classes, bad_labels, good_labels, left_out)


def _check_target(target: Column, counts: Mapping[Value, int]) -> None:
    values, records = len(counts), sum(counts.values())
    if values < 2:
        found = f"only the value {as_text(next(iter(counts)))!r}" if counts else "no values"
        raise InvalidError(
            "one_class",
            f"The target {target.name!r} has {found}. Training needs records of at least two outcomes.",
        )
    fractions = any(isinstance(value, float) and not value.is_integer() for value in counts)
    scattered = values > _FEW_CLASSES and (fractions or values > records / 3)
    if scattered or values > MAX_CLASSES or values == records >= 5:
        raise InvalidError(
            "target_not_a_class",
            f"The target {target.name!r} has {values:,} different values in {records:,} records, so it looks "
            f"like an id or an amount. Name the column that says how each loan ended; it can have up to "
            f"{MAX_CLASSES} values.",
        )


def _sides(target: str, spelling: Mapping[Value, str], spec: TrainingSpec) -> tuple[list[Value], list[Value]]:
    bad = _values_named(spec.bad_labels, "bad_labels", target, spelling)
    good = _values_named(spec.good_labels, "good_labels", target, spelling)
    others = [value for value in spelling if value not in bad]
    if both := [spelling[value] for value in good if value in bad]:
        raise InvalidError(
            "conflicting_labels", f"{listed(both)} is in both bad_labels and good_labels. Remove it from one."
        )
    if not others:
        raise InvalidError(
            "one_class", f"bad_labels names every value of {target!r}. Training needs good loans too."
        )
    if not good and len(spelling) > 2:
        raise InvalidError(
            "good_labels_needed",
            f"The target {target!r} has more than two values. Say in good_labels which of "
            f"{listed([spelling[value] for value in others])} are good loans; the rest are left out.",
        )
    return good or others, bad


def _values_named(
    labels: Sequence[str], setting: str, target: str, spelling: Mapping[Value, str]
) -> list[Value]:
    present = set(map(category_key, spelling))
    for label in labels:
        if category_key(label) not in present:
            hint = suggestion(label, list(spelling.values()))
            raise InvalidError(
                "unknown_label", f"{setting} names {label!r}, which no record has as its {target!r}. {hint}"
            )
    wanted = set(map(category_key, labels))
    return [value for value in spelling if category_key(value) in wanted]


def _check_bad_loans(count: int) -> None:
    if count < 2:
        raise InvalidError(
            "too_few_bad_loans",
            "There is only one bad loan, and nothing can be learned from one. Add more records, "
            "or check bad_labels.",
        )


def _side_name(labels: Sequence[str], collective: str) -> str:
    return labels[0] if len(labels) == 1 else collective
