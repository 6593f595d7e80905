"""Reading one field of an applicant, with a warning for a value that training never saw."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from app.core.expressions import read_flag
from app.core.serving.features import Feature
from app.core.serving.inputs import InputField
from app.core.table import Value
from app.core.values import BadValueError, ColumnFormat, category_key, cell_reader

WarningCode = Literal[
    "unseen_category",
    "unexpected_missing",
    "out_of_range",
    "treated_as_rare",
    "unknown_field",
    "required_missing",
    "rule_not_judged",
]


class InputWarning(NamedTuple):
    """Something about one of an applicant's fields that its caller should know."""

    feature: str
    code: WarningCode
    detail: str
    # Whether it turns an approval into a referral. `if_used`: if the feature entered this applicant's score.
    refers: Literal["never", "if_used", "always"] = "never"


# Gives a cell's value, and adds any warning about it to the list. Raises BadValueError.
FieldReader = Callable[[object, list[InputWarning]], Value]


def field_reader(field: InputField, format: ColumnFormat) -> FieldReader:
    if field.seen:
        return feature_reader(field.seen, format)
    read = cell_reader(format)

    def read_unchecked(cell: object, _: list[InputWarning]) -> Value:
        value = read(cell)
        if field.is_flag and value is not None and read_flag(value) is None:
            raise BadValueError("must be true or false")
        return value

    return read_unchecked


def feature_reader(feature: Feature, format: ColumnFormat) -> FieldReader:
    read = cell_reader(format)
    known = {category_key(category): category for category in feature.categories}
    spelt_alike = {category for category in feature.categories if read(category) == category}
    low, high = (0.0, -1.0) if feature.low is None or feature.high is None else (feature.low, feature.high)

    def read_checked(cell: object, warnings: list[InputWarning]) -> Value:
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
        warnings.append(_warning(feature, value))
        return value

    return read_checked


def _warning(feature: Feature, value: Value) -> InputWarning:
    name = feature.name
    if value is None:
        return InputWarning(name, "unexpected_missing", "The training data had no blanks here.", "if_used")
    if isinstance(value, float):
        if feature.is_far(value):
            detail = "This is far outside the training data. Check its unit."
            return InputWarning(name, "out_of_range", detail, "always")
        return InputWarning(name, "out_of_range", "This is outside the range of the training data.")
    if feature.takes_new_as_rare:
        detail = "This category is new, and was scored like the rare ones."
        return InputWarning(name, "treated_as_rare", detail)
    return InputWarning(name, "unseen_category", "The training data did not have this category.", "if_used")
