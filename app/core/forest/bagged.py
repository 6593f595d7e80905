"""A bagged forest as a learner: the mean of its trees' probabilities, and of their reasons."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from struct import Struct
from typing import Any, Self

from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation
from app.core.forest.quickscorer import QuickScorer
from app.core.id3.model import DecisionTree, Signature
from app.core.id3.reasons import Reference, rises
from app.core.id3.tree import Tree, importances
from app.core.impacts import Impacts, ranked
from app.core.learner import BAD, DEFAULT_SCALE, Estimate, Params
from app.core.table import Row, Value

# Rises are whole numbers of this part of a probability, so that a sum over the trees fits 32 signed bits.
RISE_UNIT = 2**-29


class BaggedForest:
    def __init__(
        self, trees: list[Tree], signature: Signature, params: Params, rises: Sequence[list[int]] = ()
    ) -> None:
        self._trees = trees
        self.signature = signature
        self.params = params
        self._scorer = QuickScorer(trees)
        self._by_class = [[0.0] * self._scorer.size for _ in trees[0].nodes[0].counts]
        for tree, offset in zip(trees, self._scorer.offsets, strict=True):
            for label, shares in enumerate(self._by_class):
                shares[offset : offset + len(tree.nodes)] = [node.probabilities[label] for node in tree.nodes]
        self._lanes = Struct(f"<{len(signature.features)}i")
        self._sign_bits = sum(1 << 32 * feature + 31 for feature in range(len(signature.features)))
        self._set_rises(rises)

    @cached_property
    def trees(self) -> list[DecisionTree]:
        """The members, to be read one by one."""
        return [DecisionTree(tree, self.signature, self.params) for tree in self._trees]

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        ends = self._scorer.ends(row)
        probabilities = tuple([sum([shares[end] for end in ends]) / len(ends) for shares in self._by_class])
        if self._rises and probabilities[BAD] >= reasons_from:
            return Estimate(probabilities, self._impacts(ends))
        return Estimate(probabilities)

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        return [self.estimate(row, reasons_from) for row in rows]

    def features_used(self, row: Row) -> Collection[int]:
        places = zip(self._trees, self._scorer.ends(row), self._scorer.offsets, strict=True)
        return set().union(*(tree.features_above(end - offset) for tree, end, offset in places))

    def importances(self) -> Sequence[float]:
        return importances(self._trees, len(self.signature.features))

    def set_reference(self, approved: Sequence[Sequence[Value]]) -> None:
        reference = Reference(approved)
        unit = RISE_UNIT * len(self._trees)
        self._set_rises([[round(rise / unit) for rise in rises(tree, reference)] for tree in self._trees])

    def explain(self, row: Row, classes: Sequence[str], scale: PointsScale = DEFAULT_SCALE) -> Explanation:
        return {}

    def without(self, ids: Collection[str], categories: Mapping[int, Collection[Value]]) -> Self:
        trees = [tree.without(categories) for tree in self._trees]
        return type(self)(trees, self.signature, self.params, self._rises)

    def to_data(self) -> dict[str, Any]:
        return {
            "signature": self.signature._asdict(),
            "params": dict(self.params),
            "trees": [tree.to_data() for tree in self._trees],
            "rises": list(self._rises),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        trees = list(map(Tree.from_data, data["trees"]))
        return cls(trees, Signature(**data["signature"]), data["params"], data["rises"])

    def _set_rises(self, by_tree: Sequence[list[int]]) -> None:
        """Packs each node's impacts into one integer, 32 bits a feature, so that one sum adds them all."""
        self._rises = by_tree
        self._packed = packed = [0] * self._scorer.size
        for tree, offset, rise in zip(self._trees, self._scorer.offsets, by_tree, strict=False):
            for index, node, split in tree.forks():
                for child in node.children:
                    packed[offset + child] = packed[offset + index] + (rise[child] << 32 * split.feature)

    def _impacts(self, ends: list[int]) -> Impacts:
        packed = self._packed
        # Starting each lane halfway keeps a negative one from borrowing from its neighbour.
        total = sum([packed[end] for end in ends], self._sign_bits) ^ self._sign_bits
        lanes = self._lanes.unpack(total.to_bytes(self._lanes.size, "little"))
        return ranked([(feature, lane * RISE_UNIT) for feature, lane in enumerate(lanes) if lane > 0])
