"""A tree as a PMML 4.4 TreeModel."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Literal

from app.core.export.predicates import predicates
from app.core.id3.model import DecisionTree
from app.core.learner import BAD
from app.errors import InvalidError

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WHITE_SPACE = {code: f"&#{code};" for code in b"\t\n\r"}


def to_pmml(model: DecisionTree, class_names: Sequence[str], target: str = "outcome") -> str:
    """Gives `probability(<class>)` for each class, and `probability_bad` for a credit model."""
    dialect = _Pmml(model)
    names, numeric, credit = model.signature
    target = dialect.unused(target)
    used = sorted({split.feature for _, _, split in model.tree.forks()})
    outputs = [(f"probability({name})", name) for name in class_names]
    if credit:
        outputs.append(("probability_bad", class_names[BAD]))
    number, text = (
        {"optype": "continuous", "dataType": "double"},
        {"optype": "categorical", "dataType": "string"},
    )

    dictionary = [_tag("DataField", name=names[at], **(number if numeric[at] else text)) for at in used]
    classes = [_tag("Value", value=name) for name in class_names]
    dictionary.append(_tag("DataField", *classes, name=target, **text))
    schema = [_tag("MiningField", name=names[at]) for at in used]
    schema.append(_tag("MiningField", name=target, usageType="target"))
    output = [
        _tag("OutputField", name=dialect.unused(name), **number, feature="probability", value=label)
        for name, label in outputs
    ]
    keys = [
        _tag("DerivedField", _key(names[at]), name=dialect.fields[at], **text)
        for at in used
        if not numeric[at]
    ]
    tree = _tag(
        "TreeModel",
        _tag("MiningSchema", *schema),
        _tag("Output", *output),
        _tag("LocalTransformations", *keys),
        *_nodes(model, class_names, dialect),
        functionName="classification",
        # A value that meets no branch is answered by the node that it has reached.
        missingValueStrategy="none",
        noTrueChildStrategy="returnLastPrediction",
    )
    header = _tag("Header", _tag("Application", name="Loanleaf"))
    body = [header, _tag("DataDictionary", *dictionary), tree]
    root = _tag("PMML", *body, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'


def _key(name: str) -> str:
    trimmed = _tag("Apply", _tag("FieldRef", field=name), function="trimBlanks")
    return _tag("Apply", trimmed, function="lowercase", mapMissingTo="")


def _nodes(model: DecisionTree, class_names: Sequence[str], dialect: "_Pmml") -> Iterator[str]:
    stack: list[tuple[int, str] | None] = [(0, _tag("True"))]
    while stack:
        if (entry := stack.pop()) is None:
            yield "</Node>"
            continue
        index, test = entry
        node = model.tree.nodes[index]
        top = class_names[node.probabilities.index(max(node.probabilities))]
        yield f"<Node{_attributes(id=index, score=top, recordCount=sum(node.counts))}>"
        yield test
        for name, count, share in zip(class_names, node.counts, node.probabilities, strict=True):
            yield _tag("ScoreDistribution", value=name, recordCount=count, probability=share)
        stack.append(None)
        if node.split:
            tests = predicates(node.split, len(node.children), dialect)
            stack += reversed(list(zip(node.children, tests, strict=False)))


class _Pmml:
    """A category is tested through a derived field, in which a blank is the empty text.

    Sets are written value by value, since an Array has no way to hold a final backslash.
    """

    def __init__(self, model: DecisionTree) -> None:
        names, self._numeric, _ = model.signature
        self._taken = set(names)
        pairs = zip(names, self._numeric, strict=True)
        self.fields = [name if is_number else self.unused(f"key({name})") for name, is_number in pairs]

    def unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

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
        return _tag("CompoundPredicate", *parts, booleanOperator=operator) if len(parts) > 1 else parts[0]

    def _test(self, feature: int, operator: str, **value: float | str) -> str:
        return _tag("SimplePredicate", field=self.fields[feature], operator=operator, **value)


def _tag(tag: str, /, *children: str, **attributes: object) -> str:
    opening = f"<{tag}{_attributes(**attributes)}"
    return "\n".join([f"{opening}>", *children, f"</{tag}>"]) if children else f"{opening}/>"


def _attributes(**attributes: object) -> str:
    text = "".join(
        f' {name}="{escape(str(value)).translate(_WHITE_SPACE)}"' for name, value in attributes.items()
    )
    if _NOT_IN_XML.search(text):
        detail = (
            "A name or category holds a control character, which XML cannot. Export as SQL, or remove it."
        )
        raise InvalidError("not_exportable", detail)
    return text
