"""Applicants that have been read and checked, ready to be scored together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw
from msgspec.json import encode

from app.core.serving.binding import ApplicantError, Binder
from app.core.serving.checking import InputWarning
from app.core.table import Row
from app.core.values import as_text
from app.errors import InvalidError
from app.schemas.answers import FailedRow
from app.schemas.common import MAX_ID_LENGTH, Failure, invalid_fields, pointer

_MAX_DEPTH = 16

# One applicant: its values in the binder's order, the warnings about them, and the JSON that is logged.
Applicant = tuple[Row, Sequence[InputWarning], bytes | Raw]


@dataclass(slots=True)
class Applicants:
    """Held in parallel lists, so that each step of scoring is one pass at C speed."""

    # Each one's row in its file, from 1.
    numbers: list[int] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    warnings: list[Sequence[InputWarning]] = field(default_factory=list)
    sent: list[bytes | Raw] = field(default_factory=list)
    # The rows between them that cannot be scored.
    failures: list[FailedRow] = field(default_factory=list)
    # As JSON: the formats of their file that differ from training's.
    formats: str | None = None

    def append(self, number: int, application_id: str | None, applicant: Applicant) -> None:
        self.numbers.append(number)
        self.ids.append(application_id)
        self.rows.append(applicant[0])
        self.warnings.append(applicant[1])
        self.sent.append(applicant[2])

    def extend(self, other: "Applicants", part: slice) -> None:
        self.numbers += other.numbers[part]
        self.ids += other.ids[part]
        self.rows += other.rows[part]
        self.warnings += other.warnings[part]
        self.sent += other.sent[part]

    def add_row(self, number: int, id_cell: object, fields: Mapping[str, object], binder: Binder) -> None:
        """A row of a file. If it cannot be scored, it fails alone."""
        application_id = None
        try:
            self.append(number, application_id := read_application_id(id_cell), bind(fields, binder))
        except ApplicantError as error:
            self.fail(number, application_id, applicant_error(error))

    def fail(self, number: int, application_id: str | None, error: InvalidError) -> None:
        self.failures.append(FailedRow(number, application_id, Failure(**error.as_data())))


def bind(fields: Mapping[str, object], binder: Binder) -> Applicant:
    """Raises ApplicantError."""
    row, warnings = binder.bind(fields)
    if {dict, list} & set(map(type, fields.values())):
        _refuse_deep_nesting(fields)
    return row, warnings, encode(fields)


def read_application_id(cell: object) -> str | None:
    """Raises ApplicantError. A blank is no id."""
    is_exact = isinstance(cell, str) or type(cell) is int or (type(cell) is float and abs(cell) < 2**53)
    if cell is None or (is_exact and len(text := as_text(cell)) <= MAX_ID_LENGTH):
        return None if cell is None else text or None
    detail = f"`application_id` must be text of at most {MAX_ID_LENGTH} characters."
    raise ApplicantError([("application_id", detail)])


def are_plain_ids(cells: Sequence[Any]) -> bool:
    """Whether each cell is text that `read_application_id` would give back as it is."""
    try:
        joined = "".join(cells)
    except TypeError:
        return False
    return (
        joined.isprintable()
        and " " not in joined
        and all(cells)
        and max(map(len, cells), default=0) <= MAX_ID_LENGTH
    )


def applicant_error(error: ApplicantError, *within: str) -> InvalidError:
    return invalid_fields(
        "invalid_applicant", [(pointer(*filter(None, [*within, name])), why) for name, why in error.faults]
    )


def _refuse_deep_nesting(fields: Mapping[str, object]) -> None:
    for name, value in fields.items():
        level, depth = [value], 0
        while nested := [part for part in level if isinstance(part, dict | list)]:
            if (depth := depth + 1) > _MAX_DEPTH:
                raise ApplicantError([(name, f"A field may nest at most {_MAX_DEPTH} deep.")])
            level = [
                inner for part in nested for inner in (part.values() if isinstance(part, dict) else part)
            ]
