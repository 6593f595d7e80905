"""A distance is a sum of terms. Each term compares one of the applicant's codes with every record's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app.core.bits import everyone
from app.core.knn.codes import Codes
from app.core.knn.planes import Planes, at_most, difference, equal, look_up


class Compared:
    """The codes that a term compares against."""

    def __init__(self, codes: Codes) -> None:
        self.codes = codes
        self.records = everyone(len(codes.layers[0]))

    @cached_property
    def planes(self) -> Planes:
        return self.codes.planes()


@dataclass(frozen=True)
class Gap:
    """Two bands are as far apart as their codes. Any other two codes that differ are `most` apart."""

    bands: int
    most: int

    def measure(self, code: int, column: Compared) -> Planes:
        steps: Planes = ()
        if code < self.bands:
            comparable = at_most(column.planes, self.bands - 1, column.records)
            steps = difference(column.planes, code, comparable)
        else:
            comparable = equal(column.planes, code, column.records)
        apart = column.records ^ comparable
        planes = [*steps[: self.most.bit_length()], *[0] * (self.most.bit_length() - len(steps))]
        return [plane | apart if self.most >> bit & 1 else plane for bit, plane in enumerate(planes)]


@dataclass(frozen=True)
class Lookup:
    """The distance between each two codes is listed."""

    table: Sequence[Sequence[int]]

    @property
    def most(self) -> int:
        return max(map(max, self.table))

    def measure(self, code: int, column: Compared) -> Planes:
        return look_up(column.planes, self.table[code], column.records)


Term = Gap | Lookup


def load_term(data: dict[str, Any]) -> Term:
    return Lookup(**data) if "table" in data else Gap(**data)
