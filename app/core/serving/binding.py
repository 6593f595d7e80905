"""Binding: from an applicant's named fields to a row of values, with its derived fields computed."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from app.core.expressions import evaluator
from app.core.serving.checking import InputWarning, feature_reader, field_reader
from app.core.serving.inputs import InputField
from app.core.serving.model import Profile
from app.core.table import Row, Value
from app.core.values import BadValueError, ColumnFormat, name_key

# Bounds the size of an answer, and the search for near misses.
_MAX_NAMED = 20
_MAX_NAME_LENGTH = 100


class ApplicantError(ValueError):
    """Holds (field, detail) pairs, which never repeat a value."""

    def __init__(self, faults: list[tuple[str, str]]) -> None:
        super().__init__(faults)
        self.faults = faults


class Layout(NamedTuple):
    """How one set of names maps onto the input fields."""

    # For each input field, its name as it was sent; None for an optional one that was not.
    names: list[str | None]
    warnings: list[InputWarning]
    faults: list[tuple[str, str]]


class Binder:
    """A row holds the features in the learner's order, and then any other field that a rule may read."""

    def __init__(
        self,
        profile: Profile,
        fields: Sequence[InputField],
        also_accepted: Iterable[str] = (),
        formats: Mapping[str, ColumnFormat] | None = None,
    ) -> None:
        """A name that is no column, field or accepted one draws a warning. `formats` are a file's own."""
        self.fields = fields
        self.formats = {field.name: (formats or {}).get(field.name, field.format) for field in fields}
        self.readers = [field_reader(field, self.formats[field.name]) for field in fields]
        self.layout = lru_cache(maxsize=32)(self._find_layout)
        self._accepted = set(map(name_key, [*profile.columns, *self.formats, *also_accepted]))

        computed = {name: at for at, name in enumerate([*self.formats, *profile.derived])}
        features = {feature.name: feature for feature in profile.features}
        self._derived = [
            (evaluator(expression, computed), (own := features.get(name)) and feature_reader(own, own.format))
            for name, expression in profile.derived.items()
        ]
        self.positions = {name: at for at, name in enumerate(features | computed)}
        self._in_row_order = itemgetter(*map(computed.__getitem__, self.positions))

    def bind(self, applicant: Mapping[str, object]) -> tuple[Row, list[InputWarning]]:
        names, unknown, faults = self.layout(tuple(applicant))
        if faults:
            raise ApplicantError(faults)
        warnings = unknown.copy()
        try:
            values = [
                None if name is None else read(applicant[name], warnings)
                for read, name in zip(self.readers, names, strict=True)
            ]
        except BadValueError:
            raise ApplicantError(list(self._bad_values(applicant, names))) from None
        return self.complete(values, warnings), warnings

    @property
    def derives(self) -> bool:
        """If not, the input fields' values are a row as they stand."""
        return bool(self._derived)

    def complete(self, values: list[Value], warnings: list[InputWarning]) -> Row:
        """The row, from the input fields' values. Adds to both lists."""
        if not self._derived:
            return values
        for compute, check in self._derived:
            value = compute(values)
            values.append(check(value, warnings) if check else value)
        row: Row = self._in_row_order(values)
        return row if len(values) > 1 else values

    def _bad_values(
        self, applicant: Mapping[str, object], names: list[str | None]
    ) -> Iterable[tuple[str, str]]:
        for read, name in zip(self.readers, names, strict=True):
            if name is not None:
                try:
                    read(applicant[name], [])
                except BadValueError as error:
                    yield name, f"`{name}` {error}."

    def _find_layout(self, sent_names: tuple[str, ...]) -> Layout:
        sent: dict[str, list[str]] = {}
        for name in sent_names:
            sent.setdefault(name_key(name), []).append(name)
        strangers = (
            spellings[0][:_MAX_NAME_LENGTH] for key, spellings in sent.items() if key not in self._accepted
        )
        unknown = list(islice(strangers, _MAX_NAMED))
        names: list[str | None] = []
        faults: list[tuple[str, str]] = []
        for field in self.fields:
            spellings = sent.get(name_key(field.name), [])
            if len(spellings) == 1 or not (spellings or field.required):
                names.append(spellings[0] if spellings else None)
            elif len(faults) < _MAX_NAMED:
                faults.append((field.name, _not_once(field.name, spellings, unknown)))
        detail = "The model does not know this field."
        return Layout(names, [InputWarning(name, "unknown_field", detail) for name in unknown], faults)


def _not_once(name: str, spellings: list[str], unknown: list[str]) -> str:
    if spellings:
        return f"`{name}` is given {len(spellings)} times, in different spellings. Send it once."
    by_key = {name_key(field): field for field in unknown}
    if near := get_close_matches(name_key(name), by_key, n=1):
        return f"`{name}` is absent. Did you mean it by `{by_key[near[0]]}`?"
    return f"`{name}` is absent. Send null if it is not known."
