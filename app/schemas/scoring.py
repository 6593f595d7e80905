"""A request to score, and its options."""

from typing import Any

from pydantic import ConfigDict, Field

from app.schemas.common import MAX_ID_LENGTH, MAX_INTEGER, Input, Name, Text
from app.schemas.datasets import FileOptions


class VersionChoice(Input):
    model_config = ConfigDict(frozen=True)

    alias: Name | None = Field(None, description="Default: `champion`.")
    version: int | None = Field(None, ge=1, le=MAX_INTEGER, description="Instead of an alias; for analysts.")


class ScoringOptions(VersionChoice):
    dry_run: bool = Field(False, description="Store nothing; for analysts.")
    explain: bool = Field(False, description="Add the tree's path or the neighbours; for analysts.")


class BatchOptions(ScoringOptions, FileOptions):
    id_column: Text | None = Field(
        None, description="Holds the application id. Default: `application_id`, or the dataset's id column."
    )


class PredictionRequest(Input):
    application_id: str | int | None = Field(
        None, description=f"Your own id, up to {MAX_ID_LENGTH} characters. Outcomes and erasure go by it."
    )
    applicant: dict[str, Any] = Field(description="A value for each feature; null for one that is not known.")
