"""What a version shows of its insides."""

from pydantic import BaseModel, Field

from app.core.export import Format
from app.core.export.context import Output
from app.core.id3 import Rule
from app.schemas.common import Input, Name


class ScaleChoice(Input):
    alias: Name | None = Field(
        None,
        description="Give a scorecard's points on this alias's scale. "
        "Default: the champion's if the version is champion, and otherwise the standard scale.",
    )


class ExportOptions(ScaleChoice):
    format: Format = Field(examples=["sql"])
    output: Output = Field("probability", description="What a scorecard's SQL gives. Its PMML gives both.")


class Rules(BaseModel):
    rules: list[Rule]
    stops: list[Rule] = Field(description="For applicants who fit no branch of a node, and get its estimate.")


class Distances(BaseModel):
    ids: list[str]
    matrix: list[list[float]]
