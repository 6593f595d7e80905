"""The settings of the tree grower, and the bounds on what a user may ask for."""

from collections.abc import Mapping
from dataclasses import dataclass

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


@dataclass(frozen=True)
class ParamRange:
    kind: type
    low: int = 0
    high: int = 1
    nullable: bool = False

    def allows(self, value: object) -> bool:
        if value is None:
            return self.nullable
        if self.kind is bool or isinstance(value, bool):
            return type(value) is self.kind
        return isinstance(value, int | self.kind) and self.low <= value <= self.high  # type: ignore[operator]

    def __str__(self) -> str:
        if self.kind is bool:
            return "true or false"
        span = f"a {'whole ' * (self.kind is int)}number from {self.low:,} to {self.high:,}"
        return span + ", or null for no limit" * self.nullable


RANGES = {
    "min_leaf": ParamRange(int, 1, 1_000_000),
    "max_leaves": ParamRange(int, 1, 1_000_000, nullable=True),
    "max_depth": ParamRange(int, 1, 10_000, nullable=True),
    "shrinkage": ParamRange(float, 0, 1_000_000),
    "bands": ParamRange(int, 2, 200, nullable=True),
    "group_categories": ParamRange(bool),
    "chance_penalty": ParamRange(float, 0, 10),
}
TREE_RANGES = {**RANGES, "guide_trees": ParamRange(int, 0, 200)}
FOREST_RANGES = {
    **RANGES,
    "max_leaves": ParamRange(int, 1, 2048),
    "trees": ParamRange(int, 1, 500),
    "features_per_node": ParamRange(int, 1, 2000),
}


def check_ranges(params: Params, ranges: Mapping[str, ParamRange], algorithm: str) -> None:
    for name, value in params.items():
        if name not in ranges:
            detail = f"{algorithm} has no parameter {name!r}. It takes {', '.join(ranges)}."
        elif not ranges[name].allows(value):
            detail = f"The parameter {name!r} must be {ranges[name]}."
        else:
            continue
        pointer = "/params/" + name.replace("~", "~0").replace("/", "~1")
        raise InvalidError("invalid_params", detail, errors=[{"pointer": pointer, "detail": detail}])
