"""From the SQL that an analyst typed to a checked `Expression`. See docs/expressions.md."""

from collections.abc import Mapping
from typing import Literal

from app.core.expressions import Expression, ExpressionError, FieldType

__all__ = ["ExpressionError", "parse"]


def parse(
    text: str, known: Mapping[str, FieldType], *, want: Literal["condition", "value"], allow_unknown: bool
) -> Expression:
    """Raises ExpressionError. With `allow_unknown`, a field outside `known` takes the type of its use.

    A condition given as a value becomes the category "true" or "false".
    """
    # sqlglot takes 0.1 s and several megabytes to import, and a process that only scores never needs it.
    from app.expressions.checking import Checker
    from app.expressions.syntax import read

    checker = Checker(known, allow_unknown)
    tree, type = checker.check(read(text), want)
    return Expression(text, tree, type, checker.fields())
