"""The settings of a k-NN model, and their bounds."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict, get_args

from app.errors import InvalidError

MAX_K = 1000
MetricName = Literal["overlap", "gower", "learned"]
Weighting = Literal["uniform", "distance"]


class Params(TypedDict, total=False):
    """Under `auto`, what is left out is tuned."""

    k: int
    metric: MetricName
    weighting: Weighting
    smoothing: float
    risk_weight: float


_CHOICES = {"metric": get_args(MetricName), "weighting": get_args(Weighting)}
_RANGES = {"smoothing": (0, 1000), "risk_weight": (0, 1)}


def check_params(params: Mapping[str, Any]) -> None:
    """Refuses whatever can be refused without seeing the data."""
    for name, value in params.items():
        if name == "k":
            if type(value) is not int or not 1 <= value <= MAX_K:
                raise invalid(f"k must be a whole number from 1 to {MAX_K}.")
        elif name in _CHOICES:
            if value not in _CHOICES[name]:
                raise invalid(f"{name} must be one of: {', '.join(_CHOICES[name])}.")
        elif name in _RANGES:
            low, high = _RANGES[name]
            if type(value) not in (int, float) or not low <= value <= high:
                raise invalid(f"{name} must be a number from {low} to {high}.")
        else:
            known = ", ".join(["k", *_CHOICES, *_RANGES])
            raise invalid(f"k-NN has no parameter {name[:50]!r}. Its parameters are: {known}.")
    if "risk_weight" in params and params.get("metric", "learned") != "learned":
        raise invalid("risk_weight belongs to the learned metric. Leave it out, or set metric to learned.")


def invalid(detail: str) -> InvalidError:
    return InvalidError("invalid_params", detail)
