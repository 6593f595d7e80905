"""From a table and a request to a validated model."""

from app.core.training.pipeline import train
from app.core.training.results import Direction, Excluded, ModelWarning, Report, Trained, Validation
from app.core.training.spec import LEARNERS, TrainingSpec, check_spec

__all__ = [
    "LEARNERS",
    "Direction",
    "Excluded",
    "ModelWarning",
    "Report",
    "Trained",
    "TrainingSpec",
    "Validation",
    "check_spec",
    "train",
]
