"""What a request says of particular numbers, with what the data shows where it is silent."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from app.core.directions import FALLING, RISING
from app.core.learner import Preset
from app.core.table import Column
from app.core.training.columns.special_codes import find_special_codes
from app.core.training.lookup import Columns, listed
from app.core.training.spec import TrainingSpec
from app.errors import InvalidError

_Setting = TypeVar("_Setting")


def asked_directions(columns: Columns, numbers: Collection[str], spec: TrainingSpec) -> dict[str, int | None]:
    """For those of the number features that `monotone` names. None is free."""
    signs = {"increasing": RISING, "decreasing": FALLING, "free": None}
    _check_names(columns, numbers, spec.monotone, "monotone")
    asked = _by_column(columns, numbers, spec.monotone, "monotone")
    return {name: signs[direction] for name, direction in asked.items()}


def special_codes(
    columns: Columns, numbers: Sequence[Column], spec: TrainingSpec, preset: Preset
) -> dict[str, tuple[float, ...]]:
    """For those of the numbers that have any. A list in the request, even an empty one, is final."""
    asked = _by_column(columns, [column.name for column in numbers], spec.special_codes, "special_codes")
    codes = {}
    for column in numbers:
        if column.name in asked:
            codes[column.name] = tuple(sorted(set(map(float, asked[column.name]))))
        elif preset == "auto":
            codes[column.name] = find_special_codes(column)
    return {name: found for name, found in codes.items() if found}


def check_special_codes(columns: Columns, numbers: Collection[str], spec: TrainingSpec) -> None:
    _check_names(columns, numbers, spec.special_codes, "special_codes")


def _check_names(columns: Columns, numbers: Collection[str], given: Collection[str], setting: str) -> None:
    names = columns.names([name for name in given if not columns.is_glob(name)], setting)
    if wrong := sorted(names.difference(numbers)):
        raise InvalidError(
            "not_a_number_feature",
            f"{setting} only applies to number columns that the model uses. Remove {listed(wrong)} from it.",
        )


def _by_column(
    columns: Columns, numbers: Collection[str], given: Mapping[str, _Setting], setting: str
) -> dict[str, _Setting]:
    """A name wins over a glob, and a longer glob over a shorter one."""
    weakest_first = sorted(given, key=lambda pattern: (not columns.is_glob(pattern), len(pattern), pattern))
    chosen = {
        name: given[pattern]
        for pattern in weakest_first
        if columns.is_glob(pattern) or columns.has(pattern)
        for name in columns.matching([pattern], setting)
    }
    return {name: chosen[name] for name in numbers if name in chosen}
