"""Models, and the aliases that put their versions into service."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictBool

from app.schemas.common import Input, Note, Number, example
from app.schemas.policies import PolicyChoice, PolicyPatch, PolicyState

AliasAction = Literal["first_version", "set", "rollback", "remove"]

_Note = Annotated[Note | None, Field(description="Why. The history keeps it.")]
_Shadow = Annotated[
    StrictBool | None,
    Field(
        description="Its answers are trials, seen only where it is named. Without this, it stays as it is."
    ),
]
_Force = Annotated[
    StrictBool, Field(description="Go ahead although recent requests lack a field, or all rules would go.")
]


class ModelSummary(BaseModel):
    name: str
    versions: list[int]
    aliases: dict[str, int]
    retain_days: int | None = Field(description="How long a prediction is kept. Null: for good.")


class AliasRequest(Input):
    model_config = example(version=1, note="Back to the tree.")

    version: Number
    policy: PolicyChoice | None = Field(None, description="Without it, a policy set earlier stays.")
    shadow: _Shadow = None
    note: _Note = None
    force: _Force = False


class AliasPatch(Input):
    """Whatever is left out stays as it is."""

    model_config = example(policy={"approve_below": 0.14, "decline_above": 0.2}, note="Stricter cut-offs.")

    version: Number | None = None
    policy: PolicyPatch | None = None
    shadow: _Shadow = None
    note: _Note = None
    force: _Force = False


class RollbackRequest(Input):
    model_config = example(from_version=1)

    from_version: Number = Field(description="The version that you believe is live.")
    note: _Note = None


class AliasState(BaseModel):
    """One change to an alias, and its state from then until the next."""

    alias: str
    action: AliasAction
    version: int | None
    policy: PolicyState | None
    shadow: bool
    note: str | None
    changed_at: datetime
    changed_by: str
