"""The answer to an application. Its JSON, CSV, tensors, OpenAPI schema and tombstone all follow from here."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import UNSET, UnsetType
from pydantic import Field

from app.core.decision.decider import DecidedBy, Reason
from app.core.decision.policy import Decision, Terms
from app.core.explanation import Neighbour, PointsEarned
from app.core.id3 import Step
from app.core.serving.checking import WarningCode
from app.schemas.common import Failure
from app.schemas.structs import Output

# All that is left of an erased answer. Any other field goes back to its default.
KEPT_IN_TOMBSTONE = (
    "id",
    "model",
    "version",
    "decision",
    "decided_by",
    "grade",
    "terms",
    "probability_bad",
    "score",
    "policy",
    "label",
    "probabilities",
)


class CutoffsUsed(Output):
    """The cut-offs on the probability of bad that were in force."""

    approve_below: float
    decline_above: float


class PredictionWarning(Output):
    """Something about one of the applicant's fields that the caller should know."""

    feature: str
    code: WarningCode
    detail: str


# A new field needs a default, which is what the answers that were stored without it will show.
class Answer(Output, kw_only=True):
    """What is given and logged for an application. The credit fields are null for a plain classifier."""

    id: Annotated[str | None, Field(description="Null in a dry run.")]
    application_id: str | None = None
    model: str
    version: int
    decision: Decision | None
    decided_by: DecidedBy | None = None
    grade: str | None = None
    terms: Annotated[Terms | None, Field(description="The grade's, unless it is declined.")] = None
    probability_bad: float | None
    score: int | None
    policy: CutoffsUsed | None
    label: Annotated[str | None, Field(description="The most probable class; null when the top classes tie.")]
    probabilities: dict[str, float]
    reasons: Sequence[Reason] | None = ()
    warnings: Sequence[PredictionWarning] = ()


class Prediction(Answer, kw_only=True):
    """An answer, with what only its caller is told."""

    row: Annotated[int, Field(description="In a batch: the record's number, from 1.")] | UnsetType = UNSET
    path: Annotated[list[Step], Field(description="With `explain`, for a tree.")] | UnsetType = UNSET
    neighbours: Annotated[list[Neighbour], Field(description="With `explain`, for k-NN.")] | UnsetType = UNSET
    points: (
        Annotated[list[PointsEarned], Field(description="With `explain`, for a scorecard.")] | UnsetType
    ) = UNSET


class FailedRow(Output):
    """A row of a batch that cannot be scored."""

    row: int
    application_id: str | None
    error: Failure


class Batch(Output):
    """The answers to a file, in its order."""

    predictions: list[Prediction | FailedRow]


def tombstone(answer: Answer) -> Answer:
    return Answer(**{field: getattr(answer, field) for field in KEPT_IN_TOMBSTONE})
