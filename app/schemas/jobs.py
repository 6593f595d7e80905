from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.schemas.common import Failure

Status = Literal["queued", "running", "ready", "failed"]
# `collect` makes a dataset from the log.
JobKind = Literal["import", "append", "collect", "training"]


class JobState(BaseModel):
    status: Status
    progress: float = Field(ge=0, le=1)
    error: Failure | None


class Job(JobState):
    id: int
    kind: JobKind
    attempts: int
    created_at: datetime
    created_by: str
