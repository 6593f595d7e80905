"""What a user asks of a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, Literal, Protocol, get_args

from app.core import forest, id3, knn
from app.core.learner import Algorithm, Learner, Params, Preset, Progress, Sample
from app.errors import InvalidError

Direction = Literal["increasing", "decreasing"]

_LARGEST_LOSS_RATIO = 1000


class LearnerModule(Protocol):
    def fit(self, sample: Sample, preset: Preset, params: Params, progress: Progress, /) -> Learner: ...

    def check_params(self, params: Params, /) -> object: ...

    def load(self, data: dict[str, Any], /) -> Learner: ...


LEARNERS: Mapping[str, LearnerModule] = {"id3": id3, "knn": knn, "forest": forest}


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
    # Which way the risk moves as the feature's value rises.
    monotone: Mapping[str, Direction] = field(default_factory=dict)
    special_codes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # What a bad loan loses, as a multiple of what a good one gains.
    loss_ratio: float | None = None
    target_approval_rate: float | None = None


def check_spec(spec: TrainingSpec) -> None:
    """Refuse what is wrong whatever the data, so that a caller can do so before it queues a job."""
    _check_choice("algorithm", spec.algorithm, tuple(LEARNERS))
    _check_choice("preset", spec.preset, get_args(Preset))
    for direction in spec.monotone.values():
        _check_choice("monotone", direction, get_args(Direction))
    LEARNERS[spec.algorithm].check_params(spec.params)
    if spec.loss_ratio is not None and not 1 / _LARGEST_LOSS_RATIO <= spec.loss_ratio <= _LARGEST_LOSS_RATIO:
        raise InvalidError(
            "invalid_setting",
            f"loss_ratio must be from {1 / _LARGEST_LOSS_RATIO} to {_LARGEST_LOSS_RATIO}: "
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
