"""What a version shows of its insides."""

from pydantic import BaseModel

from app.core.id3 import Rule


class Rules(BaseModel):
    rules: list[Rule]


class Distances(BaseModel):
    ids: list[str]
    matrix: list[list[float]]
