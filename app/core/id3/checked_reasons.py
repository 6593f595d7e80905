"""A tree's reasons under `auto`: a feature is named only if another value of it would lower the risk.

That other value is never a blank or a special code, unless the applicant's own is one. So where a number has
a direction, only a value on its risky side is named, and never merely because a blank would score better.
"""

from collections.abc import Sequence

from app.core.id3.coding import Coding
from app.core.id3.reasons import Reference, path_rises
from app.core.id3.regions import Regions
from app.core.id3.tree import Node, Tree
from app.core.impacts import Impacts, ranked
from app.core.learner import BAD


def checked_impacts(tree: Tree, reference: Reference, codings: Sequence[Coding]) -> list[Impacts]:
    """The reasons of an applicant who ends at each node."""
    checker = _Checker(tree, codings)
    return [checker.impacts(index, rises) for index, rises in enumerate(path_rises(tree, reference))]


class _Checker:
    def __init__(self, tree: Tree, codings: Sequence[Coding]) -> None:
        self._tree = tree
        self._codings = codings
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
        return (
            ranked((feature, rises.get(feature, fall)) for feature, fall in falls.items() if fall)
            or ranked(falls.items())
            or ranked(sorted(self._riskier_branches(end).items()))
        )

    def _fall(self, end: int, feature: int) -> float:
        """How much safer the first safer leaf is to which another value of this feature leads, or 0."""
        risk, ordinary = self._risks[end], self._regions.ordinary
        for other in self._regions.neighbours(end, feature, lambda index: self._lowest[index] < risk):
            if not self._tree.nodes[other].split and (ordinary(other, feature) or not ordinary(end, feature)):
                return risk - self._risks[other]
        return 0.0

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
