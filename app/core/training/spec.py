"""What a user asks of a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, Literal, get_args

from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.expressions import Expression
from app.core.learner import Preset
from app.errors import InvalidError

# What a request can ask of the risk as a number rises.
Constraint = Literal["increasing", "decreasing", "free"]

_MAX_LOSS_RATIO = 1000


@dataclass(frozen=True)
class TrainingSpec:
    """Column names and labels ignore letter case and outer spaces."""

    target: str
    bad_labels: Sequence[str] = ()
    good_labels: Sequence[str] = ()
    algorithm: Algorithm = "id3"
    preset: Preset = "auto"
    params: Mapping[str, Any] = field(default_factory=dict)
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    allow_leaks: Sequence[str] = ()
    date_column: str | None = None
    protected: Sequence[str] = ()
    # Fields to compute, in order; one may read those before it. Their fields are spelt as in the table.
    derived: Mapping[str, Expression] = field(default_factory=dict)
    # These two are by name or glob. Which way the risk moves as the feature's value rises:
    monotone: Mapping[str, Constraint] = field(default_factory=dict)
    special_codes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # What a bad loan loses, as a multiple of what a good one gains.
    loss_ratio: float | None = None
    target_approval_rate: float | None = None


def check_spec(spec: TrainingSpec) -> None:
    """Refuse what is wrong whatever the data, so that a caller can do so before it queues a job."""
    _check_choice("algorithm", spec.algorithm, tuple(ALGORITHMS))
    _check_choice("preset", spec.preset, get_args(Preset))
    for direction in spec.monotone.values():
        _check_choice("monotone", direction, get_args(Constraint))
    ALGORITHMS[spec.algorithm].package.check_params(spec.params)
    if spec.loss_ratio is not None and not 1 / _MAX_LOSS_RATIO <= spec.loss_ratio <= _MAX_LOSS_RATIO:
        raise InvalidError(
            "invalid_setting",
            f"loss_ratio must be from {1 / _MAX_LOSS_RATIO} to {_MAX_LOSS_RATIO}: "
            "it is what a bad loan loses, divided by what a good one gains.",
        )
    if spec.target_approval_rate is not None and not 0 < spec.target_approval_rate < 1:
        raise InvalidError(
            "invalid_setting", "target_approval_rate must lie between 0 and 1; write 70% as 0.7."
        )
    if not all(isfinite(code) for codes in spec.special_codes.values() for code in codes):
        raise InvalidError("invalid_setting", "special_codes must be finite numbers.")
    for name in ("good_labels", "monotone", "loss_ratio", "target_approval_rate"):
        if getattr(spec, name) and not spec.bad_labels:
            raise InvalidError(
                "bad_labels_needed",
                f"{name} only applies to a credit model. Name the bad outcome in bad_labels.",
            )


def _check_choice(setting: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InvalidError(
            "invalid_setting", f"{setting} must be one of {', '.join(choices)}, not {value!r}."
        )
