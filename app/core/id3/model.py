"""One tree as a learner. Every answer is made in advance, so scoring is a walk to a node."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation
from app.core.id3.reading import Rule, Step, TreeNode, TreeReader
from app.core.id3.reasons import Reference, node_impacts
from app.core.id3.tree import Tree, importances
from app.core.impacts import Impacts
from app.core.learner import DEFAULT_SCALE, Estimate, Params, Sample
from app.core.table import Row, Value

FindImpacts = Callable[[Tree, Reference], list[Impacts]]


class Signature(NamedTuple):
    """What a fitted model remembers of its sample."""

    features: Sequence[str]
    numeric: Sequence[bool]
    credit: bool

    @classmethod
    def of(cls, sample: Sample) -> "Signature":
        names = [column.name for column in sample.features]
        return cls(names, [column.type == "number" for column in sample.features], sample.credit)


class DecisionTree:
    def __init__(
        self,
        tree: Tree,
        signature: Signature,
        params: Params,
        impacts: Sequence[Impacts] = (),
        find_impacts: FindImpacts = node_impacts,
    ) -> None:
        """`impacts` are by node. In a new model, `set_reference` will work them out with `find_impacts`."""
        self._find_impacts = find_impacts
        self.tree = tree
        self.signature = signature
        self.params = params
        self._set_impacts(impacts or [()] * len(tree.nodes))

    @property
    def leaves(self) -> int:
        return sum(not node.split for node in self.tree.nodes)

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        return self.estimates[self.tree.ends((row,))[0]]

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        estimates = self.estimates
        return [estimates[end] for end in self.tree.ends(rows)]

    def features_used(self, row: Row) -> Collection[int]:
        return self.tree.features_above(self.tree.ends((row,))[0])

    def importances(self) -> Sequence[float]:
        return importances([self.tree], len(self.signature.features))

    def set_reference(self, approved: Sequence[Sequence[Value]]) -> None:
        self._set_impacts(self._find_impacts(self.tree, Reference(approved)))

    def explain(self, row: Row, classes: Sequence[str], scale: PointsScale = DEFAULT_SCALE) -> Explanation:
        return {"path": self.path(row, classes)}

    def without(self, ids: Collection[str], categories: Mapping[int, Collection[Value]]) -> Self:
        """A tree holds no records. It keeps its counts and thresholds, and forgets the categories' names."""
        impacts = [estimate.impacts for estimate in self.estimates]
        return type(self)(self.tree.without(categories), self.signature, self.params, impacts)

    def describe(self, class_names: Sequence[str]) -> TreeNode:
        return TreeReader(self.tree, self.signature.features, class_names).describe()

    def rules(self, class_names: Sequence[str], label: str | None = None) -> list[Rule]:
        """A rule for each leaf, or for each leaf whose most probable class is `label`."""
        return TreeReader(self.tree, self.signature.features, class_names).rules(label)

    def stop_rules(self, class_names: Sequence[str], label: str | None = None) -> list[Rule]:
        """As `rules`, for those who fit no branch of an inner node. The two lists cover everyone."""
        return TreeReader(self.tree, self.signature.features, class_names).rules(label, stops=True)

    def path(self, row: Row, class_names: Sequence[str]) -> list[Step]:
        """The steps from the root. They end short of a leaf at a value on which a node has no evidence."""
        return TreeReader(self.tree, self.signature.features, class_names).path(row)

    def to_data(self) -> dict[str, Any]:
        return {
            "signature": self.signature._asdict(),
            "params": dict(self.params),
            "nodes": self.tree.to_data(),
            "impacts": [list(map(list, estimate.impacts)) for estimate in self.estimates],
        }

    def _set_impacts(self, impacts: Sequence[Impacts]) -> None:
        pairs = zip(self.tree.nodes, impacts, strict=True)
        # By node.
        self.estimates = [Estimate(node.probabilities, reasons) for node, reasons in pairs]


def load(data: dict[str, Any]) -> DecisionTree:
    impacts = [tuple(map(tuple, reasons)) for reasons in data["impacts"]]
    return DecisionTree(
        Tree.from_data(data["nodes"]), Signature(**data["signature"]), data["params"], impacts
    )
