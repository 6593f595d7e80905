"""What requests and answers of every kind share: limits, pages and problems."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.errors import InvalidError

T = TypeVar("T")

NAME_PATTERN = r"^[A-Za-z0-9_-]{1,100}$"
MAX_INTEGER = 2**31 - 1
MAX_ID_LENGTH = 200
_MAX_FAULTS = 20
_MAX_TEXT_LENGTH = 500

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Number = Annotated[int, Field(ge=1, le=MAX_INTEGER, strict=True)]
Real = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Text = Annotated[str, Field(max_length=_MAX_TEXT_LENGTH)]
# Postgres cannot store NUL.
Note = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


def example(**body: Any) -> ConfigDict:
    """A request that succeeds against the demo."""
    return ConfigDict(json_schema_extra={"examples": [body]})


class Input(BaseModel):
    """A misspelt field is refused, never ignored."""

    model_config = ConfigDict(extra="forbid")


class PageQuery(Input):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, max_length=200, description="The previous page's `next_cursor`.")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None


class FieldError(BaseModel):
    pointer: str
    detail: str


class Failure(BaseModel):
    """Why a job or a row failed."""

    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and the way out.")
    errors: list[FieldError] = []
    evidence: dict[str, str] = Field({}, description="With `outcome_leak`: why each is suspected.")
    suspects: list[str] = Field([], description="With `outcome_leak`: the columns that give it away.")


class Problem(Failure):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    request_id: str


def pointer(*steps: str | int) -> str:
    """An RFC 6901 JSON pointer."""
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in steps)


def field_at(place: str) -> str:
    """The last step of a JSON pointer."""
    return place.rpartition("/")[2].replace("~1", "/").replace("~0", "~")


def invalid_fields(code: str, faults: list[tuple[str, str]]) -> InvalidError:
    """From (pointer, detail) pairs."""
    faults = faults[:_MAX_FAULTS]
    errors = [{"pointer": where, "detail": detail} for where, detail in faults]
    return InvalidError(code, " ".join(detail for _, detail in faults), errors=errors)


def invalid_request(error: ValidationError | Any) -> InvalidError:
    """Pydantic's faults without their input, which may be an applicant."""
    faults = []
    for fault in error.errors()[:_MAX_FAULTS]:
        place = fault["loc"][1:] if fault["loc"][:1] == ("body",) else fault["loc"]
        steps = [str(step)[:_MAX_TEXT_LENGTH] for step in place]
        where = ".".join(steps) or "body"
        faults.append(
            (pointer(*steps), f"{where}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}.")
        )
    return invalid_fields("invalid_request", faults)
