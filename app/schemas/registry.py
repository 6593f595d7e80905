"""Models, their aliases and the policies that those serve."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictBool

from app.core.decision.policy import Policy
from app.schemas.common import Input, Number, Real, Text, example

_Columns = Annotated[list[Text], Field(max_length=2000)]
_Probability = Annotated[Real, Field(ge=0, le=1)]


class ModelSummary(BaseModel):
    name: str
    versions: list[int]
    aliases: dict[str, int]


class PointsChoice(Input):
    base_score: Real = 600
    base_odds: Real = Field(50, description="Good loans to one bad, at the base score.")
    points_to_double: Real = 20


class ReasonChoice(Input):
    code: Text
    text: Text


class PolicyChoice(Input):
    """Cut-offs that are left out follow the version's suggestion, so `{}` returns to that."""

    approve_below: _Probability | None = None
    decline_above: _Probability | None = None
    refer_if_missing: _Columns = Field([], description="Refer whenever one of these features is blank.")
    points: PointsChoice = PointsChoice()
    reasons: dict[Text, ReasonChoice] = Field({}, max_length=2000, description="Your wording, by feature.")


class AliasRequest(Input):
    model_config = example(version=1, policy={"approve_below": 0.14, "decline_above": 0.2})

    version: Number
    policy: PolicyChoice | None = Field(None, description="Without it, a policy set earlier stays.")
    force: StrictBool = Field(False, description="Go ahead although recent requests lack a feature.")


class RollbackRequest(Input):
    model_config = example(from_version=1)

    from_version: Number = Field(description="The version that you believe is live.")


class AliasState(BaseModel):
    """One change to an alias, and its state from then until the next."""

    alias: str
    action: Literal["first_version", "set", "rollback", "remove"]
    version: int | None
    policy: Policy | None
    changed_at: datetime
    changed_by: str
