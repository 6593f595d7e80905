"""The parts of a PMML 4.4 document that every kind of model needs."""

from collections.abc import Mapping, Sequence
from typing import Literal

from app.core.export.pmml_expressions import ExpressionWriter, apply
from app.core.export.xml import tag
from app.core.expressions import Expression

NUMBER = {"optype": "continuous", "dataType": "double"}
TEXT = {"optype": "categorical", "dataType": "string"}


class Pmml:
    """A `Dialect` that declares each field as its tests come to read it.

    A category is tested through a derived field, in which a blank is the empty text. Sets are written value
    by value, since an Array has no way to hold a final backslash.
    """

    def __init__(
        self, names: Sequence[str], numeric: Sequence[bool], derived: Mapping[str, Expression]
    ) -> None:
        self._names = names
        self._numeric = numeric
        self._derived = derived
        self._taken = {*names, *derived, *(name for each in derived.values() for name in each.fields)}
        # Whether each raw field is a number.
        self._inputs: dict[str, bool] = {}
        self._definitions: dict[str, str] = {}
        self._keys: dict[str, str] = {}

    def blank(self, feature: int) -> str:
        return self._test(feature, "isMissing") if self._numeric[feature] else self.among(feature, [""])

    def among(self, feature: int, values: Sequence[float | str]) -> str:
        return self.join("or", [self._test(feature, "equal", value=value) for value in values])

    def not_among(self, feature: int, values: Sequence[float | str]) -> str:
        filled = self._test(feature, "isNotMissing")
        if not self._numeric[feature]:
            filled = self._test(feature, "notEqual", value="")
        return self.join("and", [filled, *(self._test(feature, "notEqual", value=value) for value in values)])

    def compare(self, feature: int, threshold: float, above: bool) -> str:
        return self._test(feature, "greaterThan" if above else "lessOrEqual", value=threshold)

    def join(self, operator: Literal["and", "or"], parts: Sequence[str]) -> str:
        return tag("CompoundPredicate", *parts, booleanOperator=operator) if len(parts) > 1 else parts[0]

    def unused(self, name: str) -> str:
        """The name, changed if need be so that no other field has it."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def document(
        self,
        kind: str,
        classes: Sequence[str],
        outputs: Sequence[str],
        body: Sequence[str],
        **attributes: object,
    ) -> str:
        """A model element of this kind, whose target is a number unless it has classes. Call it last."""
        target = self.unused("outcome")
        fields = [
            tag("DataField", name=name, **(NUMBER if is_number else TEXT))
            for name, is_number in self._inputs.items()
        ]
        values = [tag("Value", value=name) for name in classes]
        fields.append(tag("DataField", *values, name=target, **(TEXT if classes else NUMBER)))
        schema = [tag("MiningField", name=name) for name in self._inputs]
        model = tag(
            kind,
            tag("MiningSchema", *schema, tag("MiningField", name=target, usageType="target")),
            tag("Output", *outputs),
            tag("LocalTransformations", *self._definitions.values()),
            *body,
            **attributes,
        )
        parts = [tag("Header", tag("Application", name="Loanleaf")), tag("DataDictionary", *fields), model]
        root = tag("PMML", *parts, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'

    def _test(self, feature: int, operator: str, **value: float | str) -> str:
        name = self._names[feature]
        reference = self._read(name, self._numeric[feature])
        if not self._numeric[feature]:
            if name not in self._keys:
                self._keys[name] = self.unused(f"key({name})")
                key = apply("lowercase", apply("trimBlanks", reference), mapMissingTo="")
                self._define(self._keys[name], key, is_number=False)
            name = self._keys[name]
        return tag("SimplePredicate", field=name, operator=operator, **value)

    def _read(self, name: str, is_number: bool) -> str:
        if name not in self._derived:
            self._inputs[name] = is_number or self._inputs.get(name, False)
        elif name not in self._definitions:

            def define_step(formula: str, is_number: bool) -> str:
                step = self.unused(f"{name}[{len(self._definitions)}]")
                return self._define(step, formula, is_number)

            expression = self._derived[name]
            formula = ExpressionWriter(self._read, define_step).write(expression.tree)
            self._define(name, formula, expression.type == "number")
        return tag("FieldRef", field=name)

    def _define(self, name: str, formula: str, is_number: bool) -> str:
        self._definitions[name] = tag("DerivedField", formula, name=name, **(NUMBER if is_number else TEXT))
        return tag("FieldRef", field=name)
