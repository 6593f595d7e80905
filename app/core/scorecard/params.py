"""The settings of a scorecard, and their bounds."""

from collections.abc import Mapping
from typing import Any, TypedDict

from app.errors import InvalidError

DEFAULT_MAX_BANDS = 8
MAX_BANDS = 24


class Params(TypedDict, total=False):
    """`max_bands` is for each feature, besides the bands of blanks, special codes and rare categories."""

    max_bands: int


def check_params(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if name != "max_bands":
            raise InvalidError(
                "invalid_params", f"A scorecard has no parameter {name[:50]!r}. It takes max_bands."
            )
        if type(value) is not int or not 2 <= value <= MAX_BANDS:
            raise InvalidError("invalid_params", f"max_bands must be a whole number from 2 to {MAX_BANDS}.")
