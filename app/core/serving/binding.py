"""From an applicant as sent to a row of values, with a notice for each one that training never saw."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from app.core.serving.features import Feature
from app.core.table import Value
from app.core.values import BadValueError, ColumnFormat, category_key, cell_reader, fold

NoticeCode = Literal[
    "unseen_category",
    "unexpected_missing",
    "out_of_range",
    "treated_as_rare",
    "unknown_field",
    "required_missing",
]

# Bounds the size of an answer, and the search for near misses.
_MAX_NAMED = 20
_LONGEST_NAME = 100


class Notice(NamedTuple):
    feature: str
    code: NoticeCode
    detail: str
    # The feature's position, if the model should not approve on this value.
    doubts: int | None = None


class Bound(NamedTuple):
    row: Sequence[Value]
    notices: Sequence[Notice] = ()


class ApplicantError(ValueError):
    """Holds (field, detail) pairs, which never repeat a value."""

    def __init__(self, faults: list[tuple[str, str]]) -> None:
        super().__init__(faults)
        self.faults = faults


class _Layout(NamedTuple):
    """How one set of field names maps onto the features."""

    fields: list[str]
    notices: list[Notice]
    faults: list[tuple[str, str]]


class Binder:
    def __init__(
        self,
        features: Sequence[Feature],
        accepted: Iterable[str],
        formats: Mapping[str, ColumnFormat] | None = None,
    ) -> None:
        """Fields outside `accepted` draw a notice. `formats` are a file's own, where they differ."""
        self._features = features
        self._accepted = set(map(fold, accepted))
        self._readers = [
            _checked_reader(position, feature, (formats or {}).get(feature.name, feature.format))
            for position, feature in enumerate(features)
        ]
        self._layout = lru_cache(maxsize=32)(self._find_layout)

    def bind(self, applicant: Mapping[str, object]) -> Bound:
        fields, unknown, faults = self._layout(tuple(applicant))
        if faults:
            raise ApplicantError(faults)
        notices = unknown.copy()
        try:
            row = [read(applicant[field], notices) for read, field in zip(self._readers, fields, strict=True)]
        except BadValueError:
            raise ApplicantError(list(self._bad_values(applicant, fields))) from None
        return Bound(row, notices)

    def _bad_values(self, applicant: Mapping[str, object], fields: list[str]) -> Iterable[tuple[str, str]]:
        for read, field in zip(self._readers, fields, strict=True):
            try:
                read(applicant[field], [])
            except BadValueError as error:
                yield field, f"`{field}` {error}."

    def _find_layout(self, names: tuple[str, ...]) -> _Layout:
        sent: dict[str, list[str]] = {}
        for name in names:
            sent.setdefault(fold(name), []).append(name)
        strangers = (
            spellings[0][:_LONGEST_NAME] for key, spellings in sent.items() if key not in self._accepted
        )
        unknown = list(islice(strangers, _MAX_NAMED))
        fields: list[str] = []
        faults: list[tuple[str, str]] = []
        for feature in self._features:
            spellings = sent.get(fold(feature.name), [])
            if len(spellings) == 1:
                fields.append(spellings[0])
            elif len(faults) < _MAX_NAMED:
                faults.append((feature.name, _not_once(feature.name, spellings, unknown)))
        notices = [Notice(name, "unknown_field", "The model does not know this field.") for name in unknown]
        return _Layout(fields, notices, faults)


def _not_once(name: str, spellings: list[str], unknown: list[str]) -> str:
    if spellings:
        return f"`{name}` is given {len(spellings)} times, in different spellings. Send it once."
    by_key = {fold(field): field for field in unknown}
    if near := get_close_matches(fold(name), by_key, n=1):
        return f"`{name}` is absent. Did you mean it by `{by_key[near[0]]}`?"
    return f"`{name}` is absent. Send null if it is not known."


def _checked_reader(
    position: int, feature: Feature, format: ColumnFormat
) -> Callable[[object, list[Notice]], Value]:
    read = cell_reader(format)
    known = {category_key(category): category for category in feature.categories}
    spelt_alike = {category for category in feature.categories if read(category) == category}
    low, high = (0.0, -1.0) if feature.low is None or feature.high is None else (feature.low, feature.high)

    def read_checked(cell: object, notices: list[Notice]) -> Value:
        if type(cell) is str and cell in spelt_alike:
            return cell
        value = read(cell)
        if type(value) is float:
            if low <= value <= high or feature.covers(value):
                return value
        elif value is None:
            if feature.blanks:
                return None
        elif (category := known.get(category_key(value))) is not None:
            return category
        notices.append(_notice(position, feature, value))
        return value

    return read_checked


def _notice(position: int, feature: Feature, value: Value) -> Notice:
    name = feature.name
    if value is None:
        return Notice(name, "unexpected_missing", "The training data had no blanks here.", position)
    if isinstance(value, float):
        if feature.is_far(value):
            detail = "This is far outside the training data. Check its unit."
            return Notice(name, "out_of_range", detail, position)
        return Notice(name, "out_of_range", "This is outside the range of the training data.")
    if feature.takes_new_as_rare:
        return Notice(name, "treated_as_rare", "This category is new, and was scored like the rare ones.")
    return Notice(name, "unseen_category", "The training data did not have this category.", position)
