"""The settings of the tree grower, and the ranges of those that a user may ask for."""

from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, NamedTuple, TypedDict, get_args, get_type_hints

from app.core.learner import Params
from app.errors import InvalidError


@dataclass(frozen=True)
class GrowthSettings:
    """The defaults are the textbook algorithm. None stands for no limit."""

    min_leaf: int = 1
    max_leaves: int | None = None
    max_depth: int | None = None
    shrinkage: float = 0
    bands: int | None = None
    group_categories: bool = False
    chance_penalty: float = 0


@dataclass(frozen=True)
class TreeSettings(GrowthSettings):
    guide_trees: int = 0


@dataclass(frozen=True)
class ForestSettings(GrowthSettings):
    trees: int = 100
    features_per_node: int = 1


# What `auto` settles without tuning.
AUTO: Params = {"bands": 32, "group_categories": True, "chance_penalty": 1}


class ParamRange(NamedTuple):
    low: int
    high: int


class _GrowthParams(TypedDict, total=False):
    min_leaf: Annotated[int, ParamRange(1, 1_000_000)]
    max_depth: Annotated[int | None, ParamRange(1, 10_000)]
    shrinkage: Annotated[float, ParamRange(0, 1_000_000)]
    bands: Annotated[int | None, ParamRange(2, 200)]
    group_categories: bool
    chance_penalty: Annotated[float, ParamRange(0, 10)]


class TreeParams(_GrowthParams, total=False):
    """Under `auto`, what is left out is chosen from the data. Null means no limit."""

    max_leaves: Annotated[int | None, ParamRange(1, 1_000_000)]
    guide_trees: Annotated[int, ParamRange(0, 200)]


class ForestParams(_GrowthParams, total=False):
    """Under `auto`, what is left out is chosen from the data. Null means no limit."""

    max_leaves: Annotated[int, ParamRange(1, 2048)]
    trees: Annotated[int, ParamRange(1, 500)]
    features_per_node: Annotated[int, ParamRange(1, 2000)]


def check_ranges(params: Params, declared: type, algorithm: str) -> None:
    hints = get_type_hints(declared, include_extras=True)
    for name, value in params.items():
        if name not in hints:
            detail = f"{algorithm} has no parameter {name!r}. It takes {', '.join(hints)}."
        elif wanted := _unmet(hints[name], value):
            detail = f"The parameter {name!r} must be {wanted}."
        else:
            continue
        pointer = "/params/" + name.replace("~", "~0").replace("/", "~1")
        raise InvalidError("invalid_params", detail, errors=[{"pointer": pointer, "detail": detail}])


def _unmet(hint: Any, value: Any) -> str | None:
    """What the value should have been, if it is not."""
    if hint is bool:
        return None if type(value) is bool else "true or false"
    kind, (low, high) = get_args(hint)
    kinds = get_args(kind) or (kind,)
    if type(value) in (int, *kinds) and (value is None or low <= value <= high):
        return None
    span = f"a {'whole ' * (int in kinds)}number from {low:,} to {high:,}"
    return span + ", or null for no limit" * (NoneType in kinds)
