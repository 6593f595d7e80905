"""How long a model's log is kept."""

from datetime import datetime

from pydantic import BaseModel, Field, StrictBool

from app.schemas.common import Input, example
from app.schemas.registry import ModelSummary

MAX_RETAIN_DAYS = 36_500


class RetentionRequest(Input):
    model_config = example(retain_days=2555)

    retain_days: int | None = Field(
        ge=1, le=MAX_RETAIN_DAYS, strict=True, description="How long a prediction is kept. Null: for good."
    )
    force: StrictBool = Field(False, description="Go ahead although stored predictions will be removed.")


class RetentionQuery(Input):
    dry_run: bool = Field(False, description="Only say how much would go.")


class Expiring(BaseModel):
    """What a retention period removes now."""

    before: datetime | None = Field(None, description="Predictions made before this go.")
    predictions: int = 0
    outcomes: int = 0
    reviews: int = 0


class Retention(ModelSummary):
    """The model with its new retention period, and what follows from that."""

    dry_run: bool
    removes: Expiring
    predictions_kept: int
    datasets_kept: list[str] = Field(description="Those made from this log. They stay until you delete them.")
