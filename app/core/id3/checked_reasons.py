"""A tree's reasons under `auto`: a feature is named only if another value of it would lower the risk.

That other value is never a blank or a special code. So where a number has a direction, only a value on its
risky side is named, and never merely because a blank would score better.
"""

from collections.abc import Sequence
from itertools import islice

from app.core.bits import members
from app.core.id3.category_rates import CategoryRates
from app.core.id3.coding import Coding
from app.core.id3.reasons import Reference, path_rises
from app.core.id3.regions import ANY, Regions
from app.core.id3.tree import Node, Tree
from app.core.impacts import Impacts, ranked
from app.core.learner import BAD

# The share of a node's applicants whom a change must help.
MOST = 0.75
# Only a tree far larger than `auto` grows by itself has more.
MAX_NEIGHBOURS = 200


def checked_impacts(
    tree: Tree, reference: Reference, codings: Sequence[Coding], rates: CategoryRates
) -> list[Impacts]:
    """The reasons of an applicant who ends at each node."""
    checker = _Checker(tree, codings, rates)
    return [checker.impacts(index, rises) for index, rises in enumerate(path_rises(tree, reference))]


class _Checker:
    def __init__(self, tree: Tree, codings: Sequence[Coding], rates: CategoryRates) -> None:
        self._tree = tree
        self._codings = codings
        self._rates = rates
        self._regions = Regions(tree, codings)
        self._risks = [node.probabilities[BAD] for node in tree.nodes]
        # By node, the risk of the safest leaf at or under it.
        self._lowest = self._risks.copy()
        for index, node, _ in reversed(list(tree.forks())):
            self._lowest[index] = min(self._lowest[child] for child in node.children)

    def impacts(self, end: int, rises: dict[int, float]) -> Impacts:
        """The features on which the applicant is worse than the approved; failing those, any that count."""
        if end not in self._regions.ends:
            return ()
        falls = {feature: self._fall(end, feature) for feature in sorted(self._regions.ends[end])}
        plain = [
            (feature, rises.get(feature, fall))
            for feature, fall in falls.items()
            if fall and not self._rates.are_safe(feature, self._regions.values(end, feature))
        ]
        return ranked(plain) or ranked(falls.items()) or ranked(sorted(self._riskier_branches(end).items()))

    def _fall(self, end: int, feature: int) -> float:
        """How much one other value of this feature would lower the risk of most who end here, or 0.

        Where a new value leads depends on the other features, so each possible end counts by its size.
        """
        regions, risk = self._regions, self._risks[end]
        others = [
            (regions.ends[other].get(feature, ANY), sum(node.counts), risk - self._risks[other])
            for other in islice(regions.neighbours(end, feature), MAX_NEIGHBOURS)
            if not (node := self._tree.nodes[other]).split or node.split.feature != feature
        ]
        falls = [0.0]
        for value in members(regions.ordinary_values[feature]):
            reached = [(records, fall) for values, records, fall in others if values >> value & 1]
            total = sum(records for records, _ in reached)
            if total and sum(records for records, fall in reached if fall > 0) >= MOST * total:
                falls.append(sum(records * fall for records, fall in reached) / total)
        return max(falls)

    def _riskier_branches(self, end: int) -> dict[int, float]:
        """For an applicant whom no single change would help: where the path left the way to a safer leaf."""
        falls = {}
        for index in self._tree.path_to(end)[1:]:
            parent = self._tree.nodes[self._tree.parents[index]]
            assert parent.split
            feature = parent.split.feature
            rivals = self._rivals(parent) if self._regions.ordinary(end, feature) else parent.children
            lowest = min((self._lowest[rival] for rival in rivals), default=1.0)
            if lowest < self._lowest[index]:
                falls[feature] = self._risks[end] - lowest
        return falls

    def _rivals(self, parent: Node) -> Sequence[int]:
        """The branches against which an ordinary value may be held."""
        assert parent.split
        coding = self._codings[parent.split.feature]
        if not coding.ordered:
            named = parent.split.listed(len(parent.children))
            return [rival for rival, values in zip(parent.children, named, strict=False) if values]
        if parent.split.threshold is None:
            return ()
        return parent.children[:: coding.direction][:1] if coding.direction else parent.children
