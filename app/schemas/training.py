"""A training request, and the version and report that come of it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Annotated, Any, Self, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    create_model,
    field_validator,
    model_validator,
)

from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.expressions import Expression
from app.core.learner import Preset
from app.core.table import ColumnType
from app.core.training import Constraint, Direction, Excluded, ModelWarning, Report, TrainingSpec, Validation
from app.core.values import as_text
from app.importing import FileWarning, Skipped
from app.schemas.common import Input, Name, Real, Text, example
from app.schemas.datasets import Dataset
from app.schemas.jobs import JobState

_Columns = Annotated[list[Text], Field(max_length=2000)]
_Labels = Annotated[list[Text | StrictInt | StrictBool], Field(max_length=250)]


def _params_schema(algorithm: str) -> type[Input]:
    params = ALGORITHMS[algorithm].package.Params
    fields: dict[str, Any] = {
        name: (kind, Field(default_factory=lambda: None)) for name, kind in get_type_hints(params).items()
    }
    return create_model(f"{algorithm.title()}Params", __base__=Input, __doc__=params.__doc__, **fields)


# Documented by type. Each algorithm checks its own, with messages that know their ranges.
_Params = Annotated[
    dict[Text, Any],
    Field(max_length=50),
    BeforeValidator(
        lambda given: given,
        reduce(
            or_,
            [_params_schema(name) for name in ALGORITHMS],
        ),
    ),
]


class TrainingRequest(Input):
    model_config = example(dataset="my-loans", target="status", bad_labels=["default"])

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
    # No default in the schema, as client generators refuse one for a choice of objects.
    params: _Params = Field(
        default_factory=dict, description="The algorithm's settings, which win over the preset."
    )
    features: _Columns | None = Field(None, description="Exactly the columns to use.")
    ignore: _Columns = Field([], description="Columns to leave out: names or globs.")
    derived: dict[Text, str] = Field(
        {}, max_length=100, description="Fields to compute, as SQL by name. One may read those before it."
    )
    allow_leaks: _Columns = Field([], description="Suspected leaks that are truly known at application.")
    date_column: Text | None = Field(
        None, description="When each loan was made; adds out-of-time validation."
    )
    protected: _Columns = Field([], description="More columns that only the fairness report may use.")
    monotone: dict[Text, Constraint] = Field(
        {},
        max_length=2000,
        description="Which way risk moves as a number rises, by name or glob. Default: found.",
    )
    special_codes: dict[Text, Annotated[list[Real], Field(max_length=20)]] = Field(
        {}, max_length=2000, description="Numbers that are codes, by name or glob. Default: found."
    )
    loss_ratio: Real | None = Field(
        None,
        description="A bad loan's loss over a good one's gain. Default: 5 at most.",
    )
    target_approval_rate: Real | None = Field(None, description="Suggest cut-offs that approve this share.")

    @field_validator("bad_labels", "good_labels")
    @classmethod
    def _as_text(cls, labels: list[object]) -> list[str]:
        return list(map(as_text, labels))

    def spec(self, derived: Mapping[str, Expression] | None = None) -> TrainingSpec:
        """`derived` are this request's, parsed against the dataset."""
        return TrainingSpec(**self.model_dump(exclude={"dataset", "derived"}), derived=derived or {})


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


class ColumnFigures(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int


class DatasetSnapshot(BaseModel):
    """A dataset as it was when a version was asked for. It holds no value, so no erasure need reach it."""

    rows: int
    columns: list[ColumnFigures]
    skipped: list[Skipped]
    warnings: list[FileWarning]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        names = {column.name for column in dataset.columns}
        warnings = [FileWarning(each.code, _without_cells(each.detail, names)) for each in dataset.warnings]
        return cls.model_validate({**dataset.model_dump(), "warnings": warnings})


def _without_cells(detail: str, column_names: Collection[str]) -> str:
    """The reader quotes names and cells alike. All from the first quoted cell to the last is cut."""
    cells = [each for each in re.finditer(r'"(.*?)"', detail, re.DOTALL) if each[1] not in column_names]
    return detail[: cells[0].start()] + "…" + detail.rpartition('"')[2] if cells else detail


@dataclass(frozen=True)
class VersionReport(Report):
    """`dataset` is null for a version in model format 1."""

    model: str
    version: int
    validation: Validation | None
    warnings: list[ModelWarning]
    dataset: DatasetSnapshot | None = None
