"""Applicants that have been read and checked, ready to be scored together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Raw
from msgspec.json import encode

from app.core.serving.binding import ApplicantError, Binder, Notice
from app.core.table import Row
from app.core.values import as_text
from app.errors import InvalidError
from app.schemas.common import MAX_ID_LENGTH, invalid_fields, pointer

_DEEPEST_FIELD = 16


@dataclass(slots=True)
class Applicants:
    """Held in parallel lists, so that each step of scoring is one pass at C speed."""

    # Each one's row in its file, from 1.
    numbers: list[int] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    sent: list[bytes | Raw] = field(default_factory=list)
    # By position in the lists.
    notices: dict[int, Sequence[Notice]] = field(default_factory=dict)
    # The rows between them that cannot be scored, by number, as JSON without its opening brace.
    failures: dict[int, bytes] = field(default_factory=dict)
    # As JSON: the formats of their file that differ from training's.
    formats: str | None = None

    def add(
        self, number: int, application_id: str | None, applicant: Mapping[str, object], binder: Binder
    ) -> None:
        """Raises ApplicantError, having added nothing."""
        row, notices = binder.bind(applicant)
        if len(applicant) > len(row) and {dict, list} & set(map(type, applicant.values())):
            _refuse_deep_nesting(applicant)
        if notices:
            self.notices[len(self.rows)] = notices
        self.append(number, application_id, row, encode(applicant))

    def append(self, number: int, application_id: str | None, row: Row, sent: bytes | Raw) -> None:
        self.numbers.append(number)
        self.ids.append(application_id)
        self.rows.append(row)
        self.sent.append(sent)

    def add_row(self, number: int, id_cell: object, applicant: Mapping[str, object], binder: Binder) -> None:
        """In a file, a row that cannot be scored fails alone."""
        application_id = None
        try:
            self.add(number, application_id := read_application_id(id_cell), applicant, binder)
        except ApplicantError as error:
            self.fail(number, application_id, applicant_error(error))

    def part(self, start: int, end: int) -> "Applicants":
        notices = {at - start: own for at, own in self.notices.items() if start <= at < end}
        cut = slice(start, end)
        return Applicants(
            self.numbers[cut], self.ids[cut], self.rows[cut], self.sent[cut], notices, {}, self.formats
        )

    def fail(self, number: int, application_id: str | None, error: InvalidError) -> None:
        self.failures[number] = encode({"application_id": application_id, "error": error.as_data()})[1:]


def read_application_id(cell: object) -> str | None:
    """Raises ApplicantError. A blank is no id."""
    is_exact = isinstance(cell, str) or type(cell) is int or (type(cell) is float and abs(cell) < 2**53)
    if cell is None or (is_exact and len(text := as_text(cell)) <= MAX_ID_LENGTH):
        return None if cell is None else text or None
    detail = f"`application_id` must be text of at most {MAX_ID_LENGTH} characters."
    raise ApplicantError([("application_id", detail)])


def applicant_error(error: ApplicantError, *within: str) -> InvalidError:
    return invalid_fields(
        "invalid_applicant", [(pointer(*filter(None, [*within, name])), why) for name, why in error.faults]
    )


def _refuse_deep_nesting(applicant: Mapping[str, object]) -> None:
    for name, value in applicant.items():
        level, depth = [value], 0
        while nested := [part for part in level if isinstance(part, dict | list)]:
            if (depth := depth + 1) > _DEEPEST_FIELD:
                raise ApplicantError([(name, f"A field may nest at most {_DEEPEST_FIELD} deep.")])
            level = [
                inner for part in nested for inner in (part.values() if isinstance(part, dict) else part)
            ]
