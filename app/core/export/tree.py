"""A decision tree as a SQL CASE expression, and as a PMML TreeModel."""

from collections.abc import Iterator, Sequence

from app.core.export.context import Dialect, ExportContext, spellings
from app.core.export.pmml import NUMBER, Pmml
from app.core.export.sql import Sql, quoted
from app.core.export.xml import opening, tag
from app.core.id3.model import DecisionTree
from app.core.id3.tree import STOP, Split, Tree
from app.core.learner import BAD


def to_sql(model: DecisionTree, context: ExportContext) -> str:
    """The probability of bad; for a plain classifier, a select list with a column for each class."""
    dialect = Sql(model.signature.features, model.signature.numeric, context.derived)
    *clauses, (_, last) = _clauses(model.tree, dialect)
    nodes, check = model.tree.nodes, dialect.table_check()

    def case(label: int) -> str:
        whens = [f"  WHEN {test} THEN {nodes[index].probabilities[label]!r}\n" for test, index in clauses]
        return f"CASE\n{check}{''.join(whens)}  ELSE {nodes[last].probabilities[label]!r}\nEND"

    if model.signature.credit:
        return case(BAD) + "\n"
    return ",\n".join(f"{case(label)} AS {quoted(name)}" for label, name in enumerate(context.classes)) + "\n"


def to_pmml(model: DecisionTree, context: ExportContext) -> str:
    """Gives `probability(<class>)` for each class, and `probability_bad` for a credit model."""
    dialect = Pmml(model.signature.features, model.signature.numeric, context.derived)
    labels = [(f"probability({name})", name) for name in context.classes]
    if model.signature.credit:
        labels.append(("probability_bad", context.classes[BAD]))
    outputs = [
        tag("OutputField", name=dialect.unused(name), **NUMBER, feature="probability", value=label)
        for name, label in labels
    ]
    return dialect.document(
        "TreeModel",
        context.classes,
        outputs,
        list(_nodes(model.tree, context.classes, dialect)),
        functionName="classification",
        # A value that meets no branch is answered by the node that it has reached.
        missingValueStrategy="none",
        noTrueChildStrategy="returnLastPrediction",
    )


def _predicates(split: Split, branches: int, dialect: Dialect) -> list[str]:
    """What leads down each branch, and last, at index STOP, what stops at the node: "" if nothing does."""
    feature = split.feature
    listed = [spellings(values) for values in split.listed(branches)]
    written = []
    for branch in (*range(branches), STOP):
        parts = []
        if split.takes_unlisted(branch):
            others = [value for values in listed if values is not listed[branch] for value in values]
            if split.threshold is None:
                parts.append(dialect.not_among(feature, others))
            else:
                side = dialect.compare(feature, split.threshold, above=bool(branch))
                parts.append(
                    dialect.join("and", [side, dialect.not_among(feature, others)]) if others else side
                )
        if listed[branch]:
            parts.append(dialect.among(feature, listed[branch]))
        if split.branch(None) == branch:
            parts.append(dialect.blank(feature))
        written.append(dialect.join("or", parts) if len(parts) > 1 else "".join(parts))
    return written


def _clauses(tree: Tree, dialect: Dialect) -> list[tuple[str, int]]:
    """Tests to try in order, each with the node that answers; the last is empty.

    Engines limit how deep an expression nests, so the tree is flattened. A node's largest branch comes last
    and needs no test of its own, which keeps every clause to about log2(leaves) terms.
    """
    nodes = tree.nodes
    sizes = [1] * len(nodes)
    for child, parent in sorted(tree.parents.items(), reverse=True):
        sizes[parent] += sizes[child]
    clauses = []
    stack: list[tuple[int, list[str]]] = [(0, [])]
    while stack:
        index, terms = stack.pop()
        node = nodes[index]
        if not node.split:
            clauses.append((" AND ".join(terms), index))
            continue
        tests = _predicates(node.split, len(node.children), dialect)
        if tests[STOP]:
            clauses.append((" AND ".join([*terms, tests[STOP]]), index))
        largest = max(node.children, key=sizes.__getitem__)
        stack.append((largest, terms))
        branches = zip(node.children, tests, strict=False)
        stack += reversed([(child, [*terms, test]) for child, test in branches if child != largest])
    return clauses


def _nodes(tree: Tree, class_names: Sequence[str], dialect: Dialect) -> Iterator[str]:
    stack: list[tuple[int, str] | None] = [(0, tag("True"))]
    while stack:
        if (entry := stack.pop()) is None:
            yield "</Node>"
            continue
        index, test = entry
        node = tree.nodes[index]
        top = class_names[node.probabilities.index(max(node.probabilities))]
        yield opening("Node", id=index, score=top, recordCount=sum(node.counts))
        yield test
        for name, count, share in zip(class_names, node.counts, node.probabilities, strict=True):
            yield tag("ScoreDistribution", value=name, recordCount=count, probability=share)
        stack.append(None)
        if node.split:
            tests = _predicates(node.split, len(node.children), dialect)
            stack += reversed(list(zip(node.children, tests, strict=False)))
