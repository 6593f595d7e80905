"""Computing derived fields for training, as scoring will compute them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from app.core.expressions import Expression, evaluator
from app.core.expressions.functions import FUNCTIONS
from app.core.expressions.tree import Node
from app.core.table import Column, ColumnType, Table, Value
from app.core.values import category_key


@dataclass(frozen=True)
class Derived:
    """`expressions` are in the order of computing. `made_from` has every field behind each."""

    expressions: dict[str, Expression]
    made_from: dict[str, set[str]]

    def raw_fields(self, names: Collection[str]) -> set[str]:
        """The raw fields that these fields are, or are computed from."""
        return set(names).union(*(self.made_from.get(name, ()) for name in names)) - self.expressions.keys()


def add_derived(
    table: Table, expressions: Mapping[str, Expression], special_codes: Mapping[str, Sequence[float]]
) -> tuple[Table, Derived]:
    """The table with a column for each expression. `special_codes` are those of the fields that they read."""
    columns = {column.name: column for column in table.columns}
    derived = Derived({}, {})
    for name, written in expressions.items():
        expression = replace(written, tree=_blanking_codes(written.tree, special_codes, in_arithmetic=False))
        fields = list(expression.fields)
        compute = evaluator(expression, {field: at for at, field in enumerate(fields)})
        rows = zip(*(columns[field].values for field in fields), table.ids, strict=True)
        values = cast(list[Value], list(map(compute, rows)))
        if expression.type == "category":
            values = _under_one_spelling(values)
        columns[name] = Column(name, cast(ColumnType, expression.type), values)
        derived.expressions[name] = expression
        derived.made_from[name] = set(fields).union(*(derived.made_from.get(field, ()) for field in fields))
    return replace(table, columns=list(columns.values())), derived


def _blanking_codes(node: Node, codes: Mapping[str, Sequence[float]], in_arithmetic: bool) -> Node:
    """Arithmetic on a special code gives a blank. A test such as `months = -9` still sees the code."""
    match node:
        case ["field", name, _] if in_arithmetic and codes.get(name):
            return ["case", ["in", node, list(codes[name])], ["null", "number"], node]
        case ["field" | "constant" | "null", *_]:
            return node
        case ["in" | "among" | "round" as operator, operand, constants]:
            return [operator, _blanking_codes(operand, codes, operator == "round"), constants]
    operator, *operands = node
    in_arithmetic = operator in FUNCTIONS or (in_arithmetic and operator in ("case", "coalesce"))
    return [operator, *(_blanking_codes(operand, codes, in_arithmetic) for operand in operands)]


def _under_one_spelling(values: list[Value]) -> list[Value]:
    spellings = sorted(set(values) - {None}, key=str)
    first = {category_key(spelling): spelling for spelling in reversed(spellings)}
    return list(map({spelling: first[category_key(spelling)] for spelling in spellings}.get, values))
