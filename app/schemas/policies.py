"""A policy as a lender writes it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from app.schemas.common import Input, Real, Text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Must not be blank")
    return text


def _optional(description: str) -> Any:
    """Left out of an answer unless it is set."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


Words = Annotated[Text, AfterValidator(_not_blank)]
_Probability = Annotated[Real, Field(ge=0, le=1)]
_Term = Text | StrictBool | Annotated[StrictInt, Field(gt=-(2**53), lt=2**53)] | Real | None


class PointsChoice(Input):
    base_score: Real = 600
    base_odds: Real = Field(50, description="Good loans to one bad, at the base score.")
    points_to_double: Real = 20


class ReasonChoice(Input):
    """Your wording for a feature. A blank and a special code keep Loanleaf's unless you give them a text."""

    code: Text
    text: Text
    text_if_blank: Words | None = _optional("For an applicant who has no value.")
    code_if_blank: Words | None = _optional("Goes with `text_if_blank`. Default: `code`.")
    text_if_special: Words | None = _optional("For a special code, such as -9 for no record.")
    code_if_special: Words | None = _optional("Goes with `text_if_special`. Default: `code`.")


class RuleChoice(Input):
    when: str = Field(description="A condition in SQL, such as `age < 18`.")
    then: Literal["decline", "refer"]
    code: Words = Field(description="Unique among the rules.")
    text: Words = Field(description="What the applicant is told.")


class GradeChoice(Input):
    grade: Words
    below: _Probability = Field(description="An applicant gets the first grade whose limit is not reached.")
    terms: dict[Text, _Term] = Field({}, max_length=50, description="Passed on as they are, unless declined.")


_Fields = Annotated[list[Text], Field(max_length=2000)]
_Rules = Annotated[list[RuleChoice], Field(max_length=100)]
_Grades = Annotated[list[GradeChoice], Field(max_length=50)]
_Adjustable = Annotated[list[Text], Field(max_length=10)]


class PolicyChoice(Input):
    """Cut-offs that are left out follow the version's suggestion, so `{}` returns to that."""

    approve_below: _Probability | None = None
    decline_above: _Probability | None = None
    refer_if_missing: _Fields = Field([], description="Refer whenever one of these features is blank.")
    points: PointsChoice = PointsChoice()
    reasons: dict[Text, ReasonChoice] = Field({}, max_length=2000, description="Your wording, by feature.")
    rules: _Rules = Field([], description="Conditions that decline or refer, whatever the score.")
    grades: _Grades = Field([], description="Bands of the probability of bad, each with its terms.")
    adjustable: _Adjustable = Field([], description="The numbers that a counter-offer may change.")


class PolicyState(PolicyChoice):
    """A policy in force, with its cut-offs filled in."""

    approve_below: float
    decline_above: float


class PolicyPatch(Input):
    """A JSON merge patch: what is left out stays, null returns to the default, and a list is replaced."""

    approve_below: _Probability | None = None
    decline_above: _Probability | None = None
    refer_if_missing: _Fields | None = None
    points: PointsChoice | None = None
    reasons: dict[Text, ReasonChoice | None] | None = Field(None, max_length=2000)
    rules: _Rules | None = None
    grades: _Grades | None = None
    adjustable: _Adjustable | None = None
