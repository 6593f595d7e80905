"""A fast reader for the commonest input: JSON whose names and types are exactly the model's.

msgspec reads and checks a row in C when every value is one that training saw. Any other row goes to the
binder, and any other body to the file reader, so this decides nothing of its own.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import orjson
from msgspec import UNSET, Meta, Raw
from msgspec.json import Decoder
from msgspec.structs import astuple

from app.core.serving.binding import ApplicantError, Binder
from app.core.serving.checking import InputWarning
from app.core.serving.inputs import InputField
from app.core.serving.model import Profile
from app.core.table import Row
from app.core.values import BadValueError, as_text, name_key
from app.schemas.common import MAX_ID_LENGTH
from app.services.scoring.applicants import Applicant, Applicants, applicant_error, are_plain_ids, bind

_ITEMS = Decoder(list[Raw])
_SCALAR = str | float | bool | None
_ID = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | Annotated[int, Meta(ge=0, lt=2**63 - 1)]


def split(body: bytes) -> list[Raw]:
    """The items of a JSON array. There are none if the body is anything else."""
    with suppress(msgspec.DecodeError, RecursionError):
        return _ITEMS.decode(body)
    return []


class _Decoders(NamedTuple):
    # For a batch's row: with values that training saw, and with any that need no file reader.
    seen: Decoder[Any]
    plain: Decoder[Any]
    single: Decoder[Any]


class FastJsonReader:
    def __init__(self, profile: Profile, binder: Binder) -> None:
        self._binder = binder
        # A single applicant's id belongs beside it, so one among its fields draws a warning.
        self._single_binder = Binder(profile, binder.fields)
        self._width = len(binder.fields)
        # Text that no list of categories vouches for is left to the binder's own readers.
        self._unread = [(at, binder.readers[at]) for at, each in enumerate(binder.fields) if _is_open(each)]
        self._needs_more = bool(self._unread) or binder.derives
        own_id = next(
            (name for name in profile.columns if name_key(name) == "application_id"), "application_id"
        )
        self._id_names = [own_id, profile.id_column or own_id]
        others = dict.fromkeys(name for name in (*profile.columns, own_id) if name not in binder.formats)
        self._decoders = None
        # A number declared as missing needs the binder, and msgspec refuses names with quotes in them.
        has_codes = any(format.has_missing_codes for format in binder.formats.values())
        with suppress(ValueError):
            if not has_codes and others.keys() >= set(self._id_names):
                places = [[*binder.formats, *others].index(name) for name in self._id_names]
                self._id_fields = [attrgetter(f"f{place}") for place in places]
                self._decoders = _Decoders(
                    self._decoder(others, _seen_type),
                    self._decoder(others, _plain_type),
                    self._decoder([name for name in others if name in profile.columns], _seen_type),
                )

    def read(self, items: list[Raw]) -> Applicants | None:
        """None if the items need the file reader."""
        applicants = Applicants()
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError, BadValueError):
            if self._decoders:
                self._read_into(applicants, items, self._decoders.seen, self._decoders.plain)
                return applicants
        return None

    def read_one(self, sent: Mapping[str, object] | Raw) -> Applicant:
        if isinstance(sent, Raw) and self._decoders:
            try:
                values = astuple(self._decoders.single.decode(sent))[: self._width]
                return (*self._completed(values), sent) if self._needs_more else (values, (), sent)
            except (msgspec.DecodeError, UnicodeError, BadValueError):
                pass
        try:
            return bind(_parsed(sent) if isinstance(sent, Raw) else sent, self._single_binder)
        except ApplicantError as error:
            raise applicant_error(error, "applicant") from None

    def _read_into(
        self, applicants: Applicants, items: list[Raw], seen: Decoder[Any], plain: Decoder[Any]
    ) -> None:
        remaining, done, width = iter(items), 0, self._width
        while done < len(items):
            run = _until_refused(map(seen.decode, remaining))
            rows: list[Any] = [values[:width] for values in map(astuple, run)]
            warnings: list[Any] = [()] * len(run)
            if run and self._needs_more:
                rows[:], warnings[:] = zip(*map(self._completed, rows), strict=True)
            applicants.numbers += range(done + 1, done + len(run) + 1)
            applicants.ids += self._ids(run)
            applicants.rows += rows
            applicants.warnings += warnings
            applicants.sent += items[done : done + len(run)]
            if (done := done + len(run) + 1) <= len(items):
                (application_id,) = self._ids([plain.decode(items[done - 1])])
                applicants.add_row(done, application_id, orjson.loads(bytes(items[done - 1])), self._binder)

    def _completed(self, decoded: Row) -> tuple[Row, list[InputWarning]]:
        values = list(decoded)
        warnings: list[InputWarning] = []
        for at, read in self._unread:
            values[at] = values[at] if values[at] is None else read(values[at], warnings)
        return self._binder.complete(values, warnings), warnings

    def _ids(self, run: list[Any]) -> list[Any]:
        own, fallback = self._id_fields
        if are_plain_ids(ids := list(map(own, run))):
            return ids
        cells = (fallback(each) if cell is UNSET else cell for cell, each in zip(ids, run, strict=True))
        return [None if cell is UNSET else as_text(cell) or None for cell in cells]

    def _decoder(self, others: Collection[str], type_of: Callable[[InputField], Any]) -> Decoder[Any]:
        members: list[Any] = [
            (type_of(field),) if field.required else (type_of(field), None) for field in self._binder.fields
        ]
        members += [(_ID | None if name in self._id_names else _SCALAR, UNSET) for name in others]
        names = {f"f{place}": name for place, name in enumerate([*self._binder.formats, *others])}
        fields: list[Any] = [(name, *member) for name, member in zip(names, members, strict=True)]
        return Decoder(
            msgspec.defstruct(
                "Applicant", fields, rename=names, forbid_unknown_fields=True, kw_only=True, gc=False
            )
        )


def _parsed(sent: Raw) -> dict[str, object]:
    try:
        if type(applicant := orjson.loads(bytes(sent))) is dict:
            return applicant
        fault = "must be an object of names and values"
    except orjson.JSONDecodeError as error:
        fault = f"is not JSON: {error.msg}"
    raise ApplicantError([("", f"The applicant {fault}.")])


def _until_refused(decoded: Iterator[Any]) -> list[Any]:
    run: list[Any] = []
    with suppress(msgspec.ValidationError):
        run.extend(decoded)
    return run


def _is_open(field: InputField) -> bool:
    return field.format.type != "number" and not field.seen


def _seen_type(field: InputField) -> Any:
    if not (feature := field.seen):
        return _plain_type(field)
    seen: Any = type(None)
    if feature.categories:
        seen = Literal[tuple(feature.categories)]
    elif feature.low is not None:
        seen = Annotated[float, Meta(ge=feature.low, le=feature.high)]
    elif not feature.blanks:
        raise ValueError
    return seen | None if feature.blanks else seen


def _plain_type(field: InputField) -> Any:
    """Text for a number or a date may show the file's own format, which only the file reader can judge."""
    if field.format.type in ("number", "date"):
        return float | None if field.format.type == "number" else type(None)
    return str | int | float | bool | None
