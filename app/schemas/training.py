"""A training request, and the version and report that come of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, StrictBool, StrictInt, field_validator, model_validator

from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.learner import Preset
from app.core.training import Direction, Excluded, ModelWarning, Report, TrainingSpec, Validation
from app.core.values import as_text
from app.schemas.common import Input, Name, Real, Text, example
from app.schemas.jobs import JobState

_Columns = Annotated[list[Text], Field(max_length=2000)]
_Labels = Annotated[list[Text | StrictInt | StrictBool], Field(max_length=250)]


class TrainingRequest(Input):
    model_config = example(dataset="loans", target="status", bad_labels=["default"])

    dataset: Name
    target: Text = Field(description="The column that holds the outcome.")
    bad_labels: _Labels = Field([], description="The outcomes that are bad loans. Makes it a credit model.")
    good_labels: _Labels = Field([], description="The good outcomes; needed if the target has more than two.")
    algorithm: Algorithm = Field(
        "id3", description=" ".join(f"`{name}`: {each.description}" for name, each in ALGORITHMS.items())
    )
    preset: Preset = Field(
        "auto", description="`auto` tunes for real data; `textbook` is the plain algorithm."
    )
    params: dict[Text, Any] = Field({}, max_length=50, description="Settings that win over the preset.")
    features: _Columns | None = Field(None, description="Exactly the columns to use.")
    ignore: _Columns = Field([], description="Columns to leave out: names or globs.")
    allow_leaks: _Columns = Field([], description="Suspected leaks that are truly known at application.")
    date_column: Text | None = Field(
        None, description="When each loan was made; adds out-of-time validation."
    )
    protected: _Columns = Field([], description="More columns that only the fairness report may use.")
    monotone: dict[Text, Literal["increasing", "decreasing"]] = Field(
        {}, max_length=2000, description="Which way risk must move as a feature rises."
    )
    special_codes: dict[Text, Annotated[list[Real], Field(max_length=20)]] = Field(
        {}, max_length=2000, description="Numbers that are codes and not quantities, by feature."
    )
    loss_ratio: Real | None = Field(None, description="A bad loan's loss over a good one's gain. Default 5.")
    target_approval_rate: Real | None = Field(None, description="Suggest cut-offs that approve this share.")

    @field_validator("bad_labels", "good_labels")
    @classmethod
    def _as_text(cls, labels: list[object]) -> list[str]:
        return list(map(as_text, labels))

    def spec(self) -> TrainingSpec:
        return TrainingSpec(**self.model_dump(exclude={"dataset"}))


class Cutoffs(BaseModel):
    approve_below: float
    decline_above: float


class Erasure(BaseModel):
    erased_at: datetime
    erased_by: str


class TrainingResult(BaseModel):
    """What training found, as it is stored with the version."""

    target: str
    preset: Preset
    params: dict[str, Any]
    classes: list[str] = Field([])
    bad_labels: list[str]
    good_labels: list[str]
    features: list[str] = Field([])
    derived: dict[str, str] = Field({}, description="Fields that the version computes, with their SQL.")
    input_fields: list[str] = Field([], description="Every field that scoring reads if it is sent.")
    required_fields: list[str] = Field([], description="Those of them that a caller must send.")
    directions: dict[str, Direction] = Field({}, description="How the risk moves as each number rises.")
    special_codes: dict[str, list[float]] = Field({}, description="Numbers that are scored as codes.")
    excluded: list[Excluded] = Field([])
    protected_used: list[str] = Field([], description="Features that mark a protected characteristic.")
    customer_column: str | None = Field(None, description="Validation kept each customer's loans together.")
    rows: int | None = None
    rows_left_out: dict[str, int] = Field({}, description="By target value: neither good nor bad.")
    validation: Validation | None = None
    suggested_policy: Cutoffs | None = None
    warnings: list[ModelWarning] = Field([])

    @model_validator(mode="after")
    def _read_every_feature_by_default(self) -> Self:
        """A version in model format 1 lists no fields, and needs all of its features."""
        if not self.input_fields:
            self.input_fields, self.required_fields = list(self.features), list(self.features)
        return self


class Version(TrainingResult, JobState):
    """Until it is ready, a version shows only what was asked for."""

    model: str
    version: int
    aliases: list[str]
    dataset: str
    algorithm: Algorithm
    request: dict[str, Any] = Field(description="The training request, as accepted.")
    dataset_digest: str
    artifact_hash: str | None
    erasures: list[Erasure]
    created_at: datetime
    created_by: str


@dataclass(frozen=True)
class VersionReport(Report):
    model: str
    version: int
    validation: Validation | None
    warnings: list[ModelWarning]
