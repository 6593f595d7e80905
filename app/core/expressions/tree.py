"""The stored form of an expression.

A node is a list: an operator, then its operands. `age < 18` is `["<", ["field", "age", "number"],
["constant", 18.0]]`. Versions and policies keep these trees, so an operator's meaning must never change.

    constant VALUE         a number, text or truth value
    null TYPE              a blank
    field NAME TYPE        TYPE is how it is read here
    in X [CONSTANT, ...]   for numbers and dates
    among X [TEXT, ...]    the same for categories
    same X Y               whether two categories are one
    flag X, flag_text X    a category as a condition, and the reverse
    round X PLACES
    case WHEN THEN ... ELSE
    and, or, not, is_null, coalesce, the comparisons, and the keys of `functions.FUNCTIONS`
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from app.errors import InvalidError

Node = list[Any]
ValueType = Literal["number", "category", "date", "condition"]
# A flag is a category that says yes or no. A field is of "any" type if only IS NULL touches it.
FieldType = Literal["number", "category", "date", "text", "flag", "any"]


@dataclass(frozen=True)
class Expression:
    """`text` is as it was typed. `fields` has each field that it reads, under its known spelling."""

    text: str
    tree: Node = field(hash=False)
    type: ValueType
    fields: dict[str, FieldType] = field(hash=False)


class ExpressionError(InvalidError):
    """The text is no valid expression. The detail quotes the fault or gives its position."""
