from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from app.core.decision.policy import Decision
from app.core.id3 import Step
from app.core.serving.binding import NoticeCode
from app.core.table import Value
from app.schemas.common import MAX_ID_LENGTH, MAX_INTEGER, Failure, Input, Name, Text
from app.schemas.datasets import FileOptions
from app.schemas.training import Cutoffs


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


class Reason(BaseModel):
    feature: str
    value: Value
    impact: float = Field(description="How far it raised the probability of bad.")
    code: str
    text: str


class PredictionWarning(BaseModel):
    feature: str
    code: NoticeCode
    detail: str


class Neighbour(BaseModel):
    id: str
    distance: float
    label: str


class Answer(BaseModel):
    """The credit fields are null for a plain classifier."""

    id: str | None = Field(description="Null in a dry run.")
    application_id: str | None
    model: str
    version: int
    decision: Decision | None
    probability_bad: float | None
    score: int | None
    policy: Cutoffs | None
    label: str | None = Field(description="The most probable class; null when the top classes tie.")
    probabilities: dict[str, float]
    reasons: list[Reason] | None
    warnings: list[PredictionWarning]


class Prediction(Answer):
    path: list[Step] | None = Field(None, description="With `explain`, for a tree.")
    neighbours: list[Neighbour] | None = Field(None, description="With `explain`, for k-NN: the nearest 100.")


class ScoredRow(Prediction):
    row: int = Field(description="The record's number in the file, from 1.")


class FailedRow(BaseModel):
    row: int
    application_id: str | None
    error: Failure


class Batch(BaseModel):
    predictions: list[ScoredRow | FailedRow]
