"""An expression as SQL that gives the evaluator's values on both SQLite and Postgres."""

from collections.abc import Callable, Iterable
from string import ascii_lowercase, ascii_uppercase

from app.core.expressions.flags import NO, YES
from app.core.expressions.functions import COMPARISONS, FUNCTIONS, ROUNDED_SQL
from app.core.expressions.tree import Expression, Node
from app.core.values import category_key

_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
# Postgres would take an untyped blank for text, and do whole-number or decimal arithmetic.
_SQL_TYPES = {"number": "DOUBLE PRECISION", "condition": "BOOLEAN"}
_TEMPLATES = {
    **{name: function.sql for name, function in FUNCTIONS.items()},
    **{name: f"({{0}} {name} {{1}})" for name in COMPARISONS},
    "not": "(NOT {0})",
    "is_null": "({0} IS NULL)",
    "same": "(LOWER({0}) = LOWER({1}))",
    "flag_text": "CASE {0} WHEN TRUE THEN 'true' WHEN FALSE THEN 'false' END",
}


def to_sql(expression: Expression, column: Callable[[str], str]) -> str:
    """`column` gives the SQL for a field's name. The result needs no brackets around it."""
    return _write(expression.tree, column)


def written_size(node: Node, limit: int) -> int:
    """How many nodes the SQL spells out, as some operators repeat an operand. Counting stops past `limit`."""
    size, waiting = 0, [node]
    while waiting and size <= limit:
        operator, *operands = waiting.pop()
        size += 1
        if operator in ("in", "among", "round", "flag"):
            waiting += operands[:1] * (2 if operator in ("round", "flag") else 1)
        elif operator not in ("constant", "null", "field"):
            for place, operand in enumerate(operands):
                waiting += [operand] * (_TEMPLATES.get(operator, "").count(f"{{{place}}}") or 1)
    return size


def literals(values: Iterable[float | str]) -> str:
    """Numbers and texts, quoted and separated by commas."""
    return ", ".join(
        "'" + one.replace("'", "''") + "'" if isinstance(one, str) else repr(one) for one in values
    )


def lowered_spellings(category: str) -> list[str]:
    """What LOWER may make of a category's usual spellings; SQLite lowers only the letters A to Z."""
    key = category_key(category)
    cases = (category.lower(), category.upper(), category.title(), category.capitalize())
    same = [text for text in (category, *cases, key, f"{key}.0") if category_key(text) == key]
    return sorted({low for text in same for low in (text.lower(), text.translate(_ASCII_LOWER))})


def _write(node: Node, column: Callable[[str], str]) -> str:
    match node:
        case ["constant", value]:
            return _constant(value)
        case ["null", type]:
            return f"CAST(NULL AS {_SQL_TYPES.get(type, 'TEXT')})"
        case ["field", name, "number"]:
            return f"CAST({column(name)} AS DOUBLE PRECISION)"
        case ["field", name, _]:
            return f"NULLIF(TRIM(CAST({column(name)} AS TEXT)), '')"
        case [operator, operand, ["constant", float(value)]] if operator in COMPARISONS:
            return f"({_write(operand, column)} {operator} {value!r})"
        case ["in", operand, values]:
            return f"({_write(operand, column)} IN ({literals(values)}))"
        case ["among", operand, values]:
            return _among(_write(operand, column), values)
        case ["round", operand, places]:
            return ROUNDED_SQL.format(_write(operand, column), repr(10.0**places))
    return _combine(node[0], [_write(operand, column) for operand in node[1:]])


def _combine(operator: str, operands: list[str]) -> str:
    match operator:
        case "and" | "or":
            return "(" + f" {operator.upper()} ".join(operands) + ")"
        case "coalesce":
            return f"COALESCE({', '.join(operands)})"
        case "case":
            branches = zip(operands[:-1:2], operands[1::2], strict=True)
            whens = " ".join(f"WHEN {when} THEN {then}" for when, then in branches)
            return f"CASE {whens} ELSE {operands[-1]} END"
        case "flag":
            yes, no = _among(operands[0], YES), _among(operands[0], NO)
            return f"CASE WHEN {yes} THEN TRUE WHEN {no} THEN FALSE END"
    return _TEMPLATES[operator].format(*operands)


def _constant(value: bool | float | str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return literals([value]) if isinstance(value, str) else f"CAST({value!r} AS DOUBLE PRECISION)"


def _among(text: str, categories: Iterable[str]) -> str:
    return f"(LOWER({text}) IN ({literals(low for one in categories for low in lowered_spellings(one))}))"
