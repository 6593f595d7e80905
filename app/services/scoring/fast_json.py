"""A shortcut for the commonest batch: a JSON array whose names and types are exactly the model's.

msgspec reads and checks a row in C when every value is one that training saw. Any other row goes to the
binder, and any other body to the file reader, so the shortcut decides nothing of its own.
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
from app.core.serving.features import Feature
from app.core.serving.model import Profile
from app.core.values import as_text, fold
from app.schemas.common import MAX_ID_LENGTH
from app.services.scoring.applicants import Applicants, applicant_error

_ITEMS = Decoder(list[Raw])
_SCALAR = str | float | bool | None
_ID = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]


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
        self._single_binder = Binder(profile.features, profile.columns)
        self._width = len(profile.features)
        features = {feature.name: feature for feature in profile.features}
        own_id = next((name for name in profile.columns if fold(name) == "application_id"), "application_id")
        self._id_names = [own_id, profile.id_column or own_id]
        others = dict.fromkeys(name for name in (*profile.columns, own_id) if name not in features)
        self._decoders = None
        # A number declared as missing needs the binder, and msgspec refuses names with quotes in them.
        has_codes = any(
            any(map(str.isdigit, word)) for each in profile.features for word in each.format.missing
        )
        with suppress(ValueError):
            if not has_codes and others.keys() >= set(self._id_names):
                places = [[*features, *others].index(name) for name in self._id_names]
                self._id_fields = [attrgetter(f"f{place}") for place in places]
                self._decoders = _Decoders(
                    self._decoder(features, others, _seen_type),
                    self._decoder(features, others, _plain_type),
                    self._decoder(features, [name for name in others if name in profile.columns], _seen_type),
                )

    def read(self, items: list[Raw]) -> Applicants | None:
        """None if the items need the file reader."""
        applicants = Applicants()
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            if self._decoders:
                self._read_into(applicants, items, self._decoders.seen, self._decoders.plain)
                return applicants
        return None

    def add(
        self, applicants: Applicants, application_id: str | None, sent: Mapping[str, object] | Raw
    ) -> None:
        """One applicant. If it is refused, nothing is added."""
        number = len(applicants.rows) + 1
        if isinstance(sent, Raw) and self._decoders:
            try:
                row = astuple(self._decoders.single.decode(sent))[: self._width]
                return applicants.append(number, application_id, row, sent)
            except (msgspec.DecodeError, UnicodeError):
                pass
        try:
            parsed = _parsed(sent) if isinstance(sent, Raw) else sent
            return applicants.add(number, application_id, parsed, self._single_binder)
        except ApplicantError as error:
            raise applicant_error(error, "applicant") from None

    def _read_into(
        self, applicants: Applicants, items: list[Raw], seen: Decoder[Any], plain: Decoder[Any]
    ) -> None:
        remaining, done, width = iter(items), 0, self._width
        while done < len(items):
            run = _until_refused(map(seen.decode, remaining))
            applicants.numbers += range(done + 1, done + len(run) + 1)
            applicants.ids += self._ids(run)
            applicants.rows += [values[:width] for values in map(astuple, run)]
            applicants.sent += items[done : done + len(run)]
            if (done := done + len(run) + 1) <= len(items):
                (application_id,) = self._ids([plain.decode(items[done - 1])])
                applicants.add_row(done, application_id, orjson.loads(bytes(items[done - 1])), self._binder)

    def _ids(self, run: list[Any]) -> list[Any]:
        own, fallback = self._id_fields
        ids = list(map(own, run))
        with suppress(TypeError):
            if (joined := "".join(ids)).isprintable() and " " not in joined:
                return ids
        cells = (fallback(each) if cell is UNSET else cell for cell, each in zip(ids, run, strict=True))
        return [None if cell is UNSET else as_text(cell) or None for cell in cells]

    def _decoder(
        self, features: dict[str, Feature], others: Collection[str], type_of: Callable[[Feature], Any]
    ) -> Decoder[Any]:
        fields: list[Any] = [
            (f"f{place}", type_of(feature)) for place, feature in enumerate(features.values())
        ]
        for name in others:
            exact_id = _ID | Annotated[int, Meta(ge=0, lt=2**63 - 1)] | None
            fields.append((f"f{len(fields)}", exact_id if name in self._id_names else _SCALAR, UNSET))
        names = {f"f{place}": name for place, name in enumerate([*features, *others])}
        return Decoder(
            msgspec.defstruct("Applicant", fields, rename=names, forbid_unknown_fields=True, gc=False)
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


def _seen_type(feature: Feature) -> Any:
    seen: Any = type(None)
    if feature.categories:
        seen = Literal[tuple(feature.categories)]
    elif feature.low is not None:
        seen = Annotated[float, Meta(ge=feature.low, le=feature.high)]
    elif not feature.blanks:
        raise ValueError
    return seen | None if feature.blanks else seen


def _plain_type(feature: Feature) -> Any:
    """Text in a number column may show the file's own format, which only the file reader can judge."""
    return float | None if feature.is_number else _SCALAR
