"""The log, as callers search and see it."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from app.core.decision.policy import Decision
from app.schemas.answers import Answer
from app.schemas.common import MAX_ID_LENGTH, MAX_INTEGER, Failure, Input, Name, Page, PageQuery
from app.schemas.reviews import Review, ReviewReason


class Period(Input):
    since: datetime | None = Field(None, description="From this time. UTC unless it has an offset.")
    until: datetime | None = Field(None, description="Up to, and not including, this time.")


class LogFilter(Period):
    application_id: str | None = Field(None, max_length=MAX_ID_LENGTH)
    version: int | None = Field(None, ge=1, le=MAX_INTEGER)
    decision: Decision | None = None
    alias: Name | None = Field(
        None, description="Only this alias's answers. A shadow's show only if it is named."
    )


class LogSearch(LogFilter, PageQuery):
    open: bool = Field(False, description="Only the referrals that wait for a review, oldest first.")
    reviewed_since: datetime | None = Field(
        None, description="Only those last reviewed at or after this time, in the order of those reviews."
    )

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.open and self.reviewed_since:
            raise ValueError("What is `open` has no review, so give it or `reviewed_since`, not both")
        return self


class LogExport(LogFilter):
    format: Literal["jsonl", "csv"] = "jsonl"


class LoggedPrediction(Answer, kw_only=True):
    """Once erased, it is a tombstone: the decision stays, and nothing that points to a person."""

    applicant: Annotated[dict[str, Any] | None, Field(description="As it was sent.")]
    alias: str | None
    caller: str
    created_at: datetime
    outcome: str | None
    erased_at: datetime | None
    final_decision: Annotated[Decision | None, Field(description="The latest review's, or else `decision`.")]
    review_reasons: Annotated[list[ReviewReason], Field(description="The latest review's, if it declines.")]
    reviewed_at: datetime | None
    reviews: Annotated[list[Review] | None, Field(description="Oldest first. Null for a scorer.")]


class LogPage(Page[LoggedPrediction]):
    damaged_blocks: list[str] = Field(description="Those that this page would have drawn on, and lacks.")


class MissingBlock(BaseModel):
    """What stands in an export for a damaged block of the log."""

    id: str
    error: Failure


class Replay(BaseModel):
    same: bool
    changed_by_erasure: bool = Field(
        description="It differs, and a record has since been erased from the version."
    )
    changed_by_release: bool = Field(description="It differs, as this release decides such a case otherwise.")
    detail: str
    original: Answer
    replayed: Answer


class OutcomeReceipt(BaseModel):
    recorded: int = Field(description="Applications whose outcome is now stored, pending ones included.")
    corrected: int = Field(description="Of those, how many had another outcome before.")
    pending: int = Field(description="Of those, how many are neither good nor bad.")
    pending_values: list[str] = Field(description="Up to 20, so that a misspelt label shows.")
    unmatched_count: int
    unmatched: list[str] = Field(
        description="The first 1,000 ids with no logged prediction. They are not stored."
    )
