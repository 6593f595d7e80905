"""API keys."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.schemas.common import Input, example

Role = Literal["scorer", "underwriter", "analyst", "admin"]


class KeyRequest(Input):
    model_config = example(name="loan-approval", role="scorer")

    name: str = Field(
        pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,100}$",
        description="Who calls with it. Keys that share a name are one caller, so a key can be rotated.",
    )
    role: Role


class Key(BaseModel):
    id: int
    name: str
    role: Role
    created_at: datetime
    created_by: str
    revoked_at: datetime | None


class NewKey(Key):
    key: str = Field(description="Shown this once; only a hash is stored.")
