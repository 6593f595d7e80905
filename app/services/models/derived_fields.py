"""Reading a training request's derived fields against a dataset's columns."""

from collections.abc import Iterable, Mapping

from app.core.expressions import Expression, ExpressionError, FieldType, are_flags
from app.core.table import Column
from app.core.values import name_key, storable
from app.expressions import parse
from app.schemas.common import invalid_fields, pointer


def parse_derived(texts: Mapping[str, str], columns: Iterable[Column], target: str) -> dict[str, Expression]:
    """The columns need hold only enough of their values to show which of them say yes or no."""
    known = {column.name: _field_type(column) for column in columns} if texts else {}
    parsed = {}
    for name, text in texts.items():
        try:
            _check_name(name, known)
            parsed[name] = expression = parse(text, known, want="value", allow_unknown=False)
            if name_key(target) in map(name_key, expression.fields):
                raise ExpressionError("invalid_expression", "It reads the target, which no applicant has.")
        except ExpressionError as error:
            fault = (pointer("derived", name), f"The derived field {name!r} is wrong. {error.detail}")
            raise invalid_fields(error.code, [fault]) from None
        known[name] = _derived_type(expression)
    return parsed


def _field_type(column: Column) -> FieldType:
    if column.type != "category":
        return column.type
    categories = {str(value) for value in set(column.values) if value is not None}
    return "flag" if not categories or are_flags(categories) else "category"


def _derived_type(expression: Expression) -> FieldType:
    return "flag" if expression.type == "condition" or expression.tree[0] == "flag_text" else expression.type


def _check_name(name: str, known: Iterable[str]) -> None:
    if not name_key(name) or name != storable(name).strip():
        raise ExpressionError("invalid_expression", "It needs a name, without spaces around it.")
    if name_key(name) in map(name_key, known):
        raise ExpressionError("invalid_expression", "Another field has that name. Choose a new one.")
