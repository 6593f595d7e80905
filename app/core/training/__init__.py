"""From a table and a request to a validated model."""

from app.core.training.pipeline import train
from app.core.training.preparation import review_columns
from app.core.training.results import (
    ColumnUse,
    Direction,
    Excluded,
    ModelWarning,
    Report,
    Trained,
    Validation,
)
from app.core.training.spec import Constraint, TrainingSpec, check_spec

__all__ = [
    "ColumnUse",
    "Constraint",
    "Direction",
    "Excluded",
    "ModelWarning",
    "Report",
    "Trained",
    "TrainingSpec",
    "Validation",
    "check_spec",
    "review_columns",
    "train",
]
