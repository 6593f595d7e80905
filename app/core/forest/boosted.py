"""A boosted forest as a learner: the log-odds are a base, an effect for each feature, and a step a tree."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from app.core.coding import ValueMap
from app.core.decision.policy import PointsScale
from app.core.explanation import Explanation
from app.core.forest.reasons import ApprovedReference, Reasons, measure_baseline
from app.core.forest.summing import Summer, probabilities_at
from app.core.id3.tree import Tree, with_placeholders
from app.core.learner import BAD, DEFAULT_SCALE, Estimate, Params
from app.core.table import Row, Value


@dataclass
class BoostedForest:
    params: Params
    base: int
    # For each feature that can affect a score. They tell apart all the values that the trees do.
    effects: Sequence[ValueMap]
    trees: Sequence[Tree]
    # By feature position.
    shares: Sequence[float] = ()
    # The cells of categories that are safer than average.
    safe_cells: Sequence[int] = ()
    baseline: ApprovedReference | None = None

    def __post_init__(self) -> None:
        self.summer = Summer(self.base, self.effects, self.trees)
        self._reasons = self.baseline and Reasons(self.summer, self.baseline, self.safe_cells)

    def estimate(self, row: Row, reasons_from: float = 2.0) -> Estimate:
        cells = self.summer.cells(row)
        log_odds = self.summer.log_odds(cells)
        probabilities = probabilities_at(log_odds)
        if probabilities[BAD] >= reasons_from and self._reasons:
            return Estimate(probabilities, self._reasons.impacts(cells, log_odds))
        return Estimate(probabilities)

    def estimate_all(self, rows: Iterable[Row], reasons_from: float = 2.0) -> list[Estimate]:
        return [self.estimate(row, reasons_from) for row in rows]

    def features_used(self, row: Row) -> Collection[int]:
        return self._used

    @cached_property
    def _used(self) -> frozenset[int]:
        return frozenset(effects.position for effects in self.effects)

    def importances(self) -> Sequence[float]:
        return self.shares

    def set_reference(self, approved: Sequence[Sequence[Value]]) -> None:
        self.baseline = measure_baseline(self.summer, zip(*approved, strict=True))
        self._reasons = Reasons(self.summer, self.baseline, self.safe_cells)

    def explain(self, row: Row, classes: Sequence[str], scale: PointsScale = DEFAULT_SCALE) -> Explanation:
        return {}

    def without(self, ids: Collection[str], categories: Mapping[int, Collection[Value]]) -> Self:
        effects = [
            one._replace(known=with_placeholders(one.known, categories.get(one.position, ())))
            for one in self.effects
        ]
        return replace(self, effects=effects, trees=[tree.without(categories) for tree in self.trees])

    def to_data(self) -> dict[str, Any]:
        return {
            "params": dict(self.params),
            "base": self.base,
            "effects": [
                [position, list(known), list(known.values()), edges, results]
                for position, known, edges, results in self.effects
            ],
            "trees": [tree.to_data() for tree in self.trees],
            "steps": [[node.step for node in tree.nodes] for tree in self.trees],
            "shares": self.shares,
            "safe_cells": self.safe_cells,
            "baseline": self.baseline and self.baseline._asdict(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        effects = [
            ValueMap(position, dict(zip(values, known, strict=True)), edges, results)
            for position, values, known, edges, results in data["effects"]
        ]
        trees = list(map(Tree.from_data, data["trees"]))
        for tree, steps in zip(trees, data["steps"], strict=True):
            for node, step in zip(tree.nodes, steps, strict=True):
                node.step = step
        baseline = data["baseline"] and ApprovedReference(**data["baseline"])
        return cls(data["params"], data["base"], effects, trees, data["shares"], data["safe_cells"], baseline)
