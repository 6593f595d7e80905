"""How much each feature on a path raised the probability of bad above what approved applicants get."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from app.core.bits import RecordSet, everyone, having
from app.core.id3.tree import STOP, Split, Tree
from app.core.impacts import NEGLIGIBLE, Impacts, ranked
from app.core.learner import BAD
from app.core.table import Value

# The approved applicants are represented by at most this many.
REFERENCE_SIZE = 2000


class Reference:
    """Approved applicants, as bit vectors for the branches that their values would take."""

    def __init__(self, approved: Sequence[Sequence[Value]]) -> None:
        self.columns = [column[:: len(column) // REFERENCE_SIZE + 1] for column in approved]
        self.size = len(self.columns[0]) if approved else 0
        self._holders = cache(self._find_holders)
        self._up_to = cache(self._find_up_to)

    def branches(self, split: Split) -> Mapping[int, RecordSet]:
        taking: dict[int, RecordSet] = defaultdict(int)
        if not self.size:
            return taking
        holders = self._holders(split.feature)
        rest = everyone(self.size)
        for value in {None, *split.routes} & holders.keys():
            taking[split.branch(value)] |= holders[value]
            rest ^= holders[value]
        if split.threshold is None:
            taking[split.otherwise] |= rest
        else:
            low = rest & self._up_to(split.feature, split.threshold)
            taking[0] |= low
            taking[1] |= rest ^ low
        return taking

    def _find_holders(self, feature: int) -> dict[Value, RecordSet]:
        holders: dict[Value, RecordSet] = defaultdict(int)
        for position, value in enumerate(self.columns[feature]):
            holders[value] |= 1 << position
        return holders

    def _find_up_to(self, feature: int, threshold: float) -> RecordSet:
        values: Sequence[Any] = self.columns[feature]
        return having(bytes([value is not None and value <= threshold for value in values]), [True])


def rises(tree: Tree, reference: Reference) -> list[float]:
    """For each node, what the step into it adds to the impact of its parent's feature.

    It is the node's probability less that of the branch which an approved applicant's value would take,
    averaged over them. One who parted from this path at an earlier split on the feature was counted there.
    One more, imagined, always takes the safest branch, so there is a reference even if nobody is approved.
    """
    bad = [node.probabilities[BAD] for node in tree.nodes]
    result = [0.0] * len(bad)
    following: dict[int, dict[int, RecordSet]] = {0: {}}
    for index, node, split in tree.forks():
        by_feature = following.pop(index)
        alike = by_feature.get(split.feature, everyone(reference.size))
        taking = reference.branches(split)
        count = 1 + alike.bit_count()
        theirs = min(bad[child] for child in node.children) + sum(
            (alike & records).bit_count() * bad[index if branch == STOP else node.children[branch]]
            for branch, records in sorted(taking.items())
        )
        for branch, child in enumerate(node.children):
            result[child] = (count * bad[child] - theirs) / (reference.size + 1)
            if tree.nodes[child].split:
                following[child] = {**by_feature, split.feature: alike & taking[branch]}
    return result


def node_impacts(tree: Tree, reference: Reference) -> list[Impacts]:
    """The reasons of an applicant who ends at each node, as the `textbook` preset gives them."""
    partings = _Partings(tree, reference)
    return [
        ranked(sorted(one.items())) or partings.impacts(index)
        for index, one in enumerate(path_rises(tree, reference))
    ]


def path_rises(tree: Tree, reference: Reference) -> list[dict[int, float]]:
    """For each node, the rises on the way to it, summed by feature."""
    rise = rises(tree, reference)
    sums: list[dict[int, float]] = [{}] * len(rise)
    for index, node, split in tree.forks():
        for child in node.children:
            sums[child] = {**sums[index], split.feature: sums[index].get(split.feature, 0.0) + rise[child]}
    return sums


class _Partings:
    """For a path on which no step looks harmful by itself, and which still ends above the approved average.

    The gap is then shared out among the splits at which approved applicants left the path.
    """

    def __init__(self, tree: Tree, reference: Reference) -> None:
        self.tree = tree
        self.reached = [0] * len(tree.nodes)
        self.risk = [0.0] * len(tree.nodes)
        for end in tree.ends(zip(*reference.columns, strict=True)):
            self.reached[end] += 1
            self.risk[end] += tree.nodes[end].probabilities[BAD]
        for child in range(len(tree.nodes) - 1, 0, -1):
            self.reached[tree.parents[child]] += self.reached[child]
            self.risk[tree.parents[child]] += self.risk[child]

    def impacts(self, index: int) -> Impacts:
        reached, risk = self.reached, self.risk
        bad = self.tree.nodes[index].probabilities[BAD]
        if bad * reached[0] - risk[0] <= NEGLIGIBLE * reached[0]:
            return ()
        gaps: dict[int, float] = defaultdict(float)
        line = self.tree.path_to(index)
        for above, below in zip(line, [*line[1:], None], strict=True):
            if split := self.tree.nodes[above].split:
                staying = 0.0 if below is None else bad * reached[below] - risk[below]
                gaps[split.feature] += (bad * reached[above] - risk[above] - staying) / reached[0]
        return ranked(sorted(gaps.items()))
