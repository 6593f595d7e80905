"""A person's review of a decision, and counter-offers."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from app.core.impacts import MAX_REASONS
from app.schemas.common import Input, Note, Number, example
from app.schemas.policies import Words

ReviewDecision = Literal["approve", "decline"]


class ReviewReason(Input):
    """What the applicant is told."""

    code: Words = "review"
    text: Words


class ReviewRequest(Input):
    model_config = example(decision="approve", note="The employer confirmed the income.")

    decision: ReviewDecision
    note: Annotated[Note, Field(description="Why. The calling system does not see it.")]
    reasons: list[ReviewReason | Words] = Field(
        [], max_length=MAX_REASONS, description="For a decline: each a text, or a code and a text."
    )
    supersedes: Number | None = Field(None, description="The id of the latest review, if there is one.")

    @field_validator("note")
    @classmethod
    def _says_something(cls, note: str) -> str:
        if not note.strip():
            raise ValueError("Say why")
        return note

    @model_validator(mode="after")
    def _has_reasons_for_a_decline(self) -> Self:
        if bool(self.reasons) != (self.decision == "decline"):
            raise ValueError("A decline needs `reasons` for the applicant, and an approval takes none")
        return self


class Review(BaseModel):
    """An erasure leaves the decision, and removes the note and the reasons."""

    id: int
    prediction_id: str
    decision: ReviewDecision
    note: str | None
    reasons: list[ReviewReason]
    supersedes: int | None
    created_at: datetime
    created_by: str


class CounterOffer(BaseModel):
    field: str
    value: int | float


class CounterOffers(BaseModel):
    version: int = Field(description="The version that would approve them.")
    items: list[CounterOffer] = Field(description="Each changes one field, and leaves the others as sent.")
