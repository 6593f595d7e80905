"""A derived field's expression in PMML's built-in functions.

Engines differ in what they make of a missing value, so each operation tests for one, and a condition is held
as a number: 1, 0 or missing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

from app.core.export.context import spellings
from app.core.export.xml import opening, tag, verbatim
from app.core.expressions.flags import NO, YES
from app.core.expressions.tree import Node

# XML, or a number to write as a constant.
Term = str | float

_COMPARISONS = {
    "=": "equal",
    "<>": "notEqual",
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
}
# Between false and true, so that AND is the least of its operands and OR the greatest.
_UNKNOWN = 0.5
_MAX_EXPONENT = 700


def apply(function: str, *terms: Term, **attributes: object) -> str:
    parts = [term if isinstance(term, str) else constant(term) for term in terms]
    return tag("Apply", *parts, function=function, **attributes)


def constant(value: float | str) -> str:
    if isinstance(value, str):
        return f"{opening('Constant', dataType='string')}{verbatim(value)}</Constant>"
    return f"{opening('Constant', dataType='double')}{float(value)!r}</Constant>"


def _if(test: str, then: Term, *otherwise: Term) -> str:
    """Missing if the test fails and there is no other value."""
    return apply("if", test, then, *otherwise)


def _unless_missing(operands: Sequence[str], formula: str) -> str:
    return reduce(lambda inner, operand: _if(apply("isNotMissing", operand), inner), operands, formula)


def _number(test: str) -> str:
    return _if(test, 1, 0)


def _or_else(first: str, second: Term) -> str:
    return _if(apply("isMissing", first), second, first)


def _divide(x: Term, y: Term) -> str:
    return _if(apply("notEqual", y, 0), apply("/", x, y))


def _sign(x: Term) -> str:
    return _if(apply("lessThan", x, 0), -1, _number(apply("greaterThan", x, 0)))


def _truncate(x: Term) -> str:
    return _if(apply("lessThan", x, 0), apply("ceil", x), apply("floor", x))


def _round(x: Term, places: float) -> str:
    whole = apply("floor", apply("+", apply("*", apply("abs", x), 10.0**places), 0.5))
    return apply("/", apply("*", _sign(x), whole), 10.0**places)


def _date_digits(date: str) -> str:
    """20240131 for 2024-01-31, since PMML gives text no order."""
    filled = _or_else(date, constant("0000-00-00"))  # an engine may evaluate both branches of an `if`
    parts = (apply("substring", filled, start, length) for start, length in ((1, 4), (6, 2), (9, 2)))
    return _unless_missing([date], apply("concat", *parts))


def _exponential(exponent: Term, value: str) -> str:
    within = _if(apply("lessOrEqual", exponent, _MAX_EXPONENT), value)
    return _if(apply("lessThan", exponent, -_MAX_EXPONENT), 0, within)


def _power(x: Term, y: Term) -> str:
    value = _exponential(apply("*", y, apply("ln", apply("abs", x))), apply("pow", x, y))
    of_negative = _if(apply("equal", y, apply("floor", y)), value)
    of_zero = _if(apply("greaterOrEqual", y, 0), _number(apply("equal", y, 0)))
    return _if(apply("greaterThan", x, 0), value, _if(apply("equal", x, 0), of_zero, of_negative))


# Each gives a blank where `expressions.functions.FUNCTIONS` does. The other operators have PMML's own names.
_FUNCTIONS: dict[str, Callable[..., str]] = {
    "/": _divide,
    "mod": lambda x, y: apply("-", x, apply("*", y, _truncate(_divide(x, y)))),
    "negate": lambda x: apply("-", 0, x),
    "sign": _sign,
    "sqrt": lambda x: _if(apply("greaterOrEqual", x, 0), apply("sqrt", x)),
    "ln": lambda x: _if(apply("greaterThan", x, 0), apply("ln", x)),
    "log10": lambda x: _if(apply("greaterThan", x, 0), apply("log10", x)),
    "exp": lambda x: _exponential(x, apply("exp", x)),
    "power": _power,
    "least": lambda x, y: _if(apply("lessOrEqual", x, y), x, y),
    "greatest": lambda x, y: _if(apply("greaterOrEqual", x, y), x, y),
    "not": lambda x: apply("-", 1, x),
    "round": _round,
    "in": lambda x, values: _number(_equals_any(x, values)),
    "among": lambda x, categories: _number(_among(x, categories)),
    "same": lambda x, y: _number(apply("equal", apply("lowercase", x), apply("lowercase", y))),
    "flag": lambda x: _if(_among(x, YES), 1, _if(_among(x, NO), 0)),
    "flag_text": lambda x: _if(apply("equal", x, 1), constant("true"), constant("false")),
}


class ExpressionWriter:
    """Both functions give a reference to a field, and take whether it is a number.

    `read` takes its name. `define` takes a formula, so that an operand which is needed twice is written once.
    """

    def __init__(self, read: Callable[[str, bool], str], define: Callable[[str, bool], str]) -> None:
        self._read = read
        self._define = define

    def write(self, node: Node) -> str:
        match node:
            case ["constant", value]:
                return constant(value)
            case ["null", _]:
                return _if(apply("equal", 0, 1), constant("-" if _is_text(node) else 0))
            case ["field", name, "number"]:
                return self._read(name, True)
            case ["field", name, _]:
                field = self._read(name, False)
                trimmed = apply("trimBlanks", field)
                return _unless_missing(
                    [field], _if(apply("greaterThan", apply("stringLength", trimmed), 0), trimmed)
                )
            case ["in" | "among" | "round" as operator, operand, setting]:
                x = self._operand(operand)
                return _unless_missing([x], _FUNCTIONS[operator](x, setting))
        return self._combine(node, [self._operand(operand) for operand in node[1:]])

    def _combine(self, node: Node, operands: list[str]) -> str:
        match operator := node[0]:
            case "and" | "or":
                known = [_or_else(operand, _UNKNOWN) for operand in operands]
                result = self._define(apply("min" if operator == "and" else "max", *known), True)
                return _if(apply("notEqual", result, _UNKNOWN), result)
            case "coalesce":
                return reduce(lambda rest, first: _or_else(first, rest), reversed(operands))
            case "case":
                result = operands[-1]
                for when, then in reversed(list(zip(operands[:-1:2], operands[1::2], strict=True))):
                    result = _if(apply("equal", _or_else(when, 0), 1), then, result)
                return result
            case "is_null":
                return _number(apply("isMissing", *operands))
        if operator in _COMPARISONS:
            if _is_text(node[1]):  # only dates are compared so
                operands = [self._define(_date_digits(date), True) for date in operands]
            return _unless_missing(operands, _number(apply(_COMPARISONS[operator], *operands)))
        return _unless_missing(operands, _FUNCTIONS.get(operator, partial(apply, operator))(*operands))

    def _operand(self, node: Node) -> str:
        formula = self.write(node)
        return self._define(formula, not _is_text(node)) if formula.startswith("<Apply") else formula


def _is_text(node: Node) -> bool:
    match node:
        case ["constant", value]:
            return isinstance(value, str)
        case ["null", type]:
            return type not in ("number", "condition")
        case ["field", _, type]:
            return bool(type != "number")
        case ["coalesce" | "case", *operands]:
            return _is_text(operands[-1])
    return bool(node[0] == "flag_text")


def _among(text: str, categories: Sequence[str]) -> str:
    return _equals_any(apply("lowercase", text), spellings(categories))


def _equals_any(value: str, choices: Iterable[float | str]) -> str:
    tests = [apply("equal", value, constant(choice)) for choice in choices]
    return apply("or", *tests) if len(tests) > 1 else tests[0]
