"""The values that lead to each place in a tree, and where a change in one feature alone can lead."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from app.core.bits import everyone, members
from app.core.id3.coding import Coding
from app.core.id3.tree import STOP, Split, Tree, distinctions, stand_ins
from app.core.table import Value

# By feature, a bit for each range of numbers, lowest first, and then for each listed value. A feature that
# is absent may have any value.
Region = Mapping[int, int]
ANY = -1


class Regions:
    """An *end* is a node that answers for somebody: a leaf, or an inner node at which some value stops."""

    def __init__(self, tree: Tree, codings: Sequence[Coding]) -> None:
        self._nodes = tree.nodes
        splits: dict[int, list[Split]] = defaultdict(list)
        for _, _, split in tree.forks():
            splits[split.feature].append(split)
        self._values: dict[int, list[Value]] = {}
        # By feature, the bits of all values but blanks and special codes.
        self.ordinary_values: dict[int, int] = {}
        for feature, some in splits.items():
            listed, thresholds = distinctions(some)
            self._values[feature] = [*stand_ins(thresholds, listed), *(listed - {None}), None]
            self.ordinary_values[feature] = everyone(
                len(thresholds) + 1 if codings[feature].ordered else len(listed)
            )
        self._reaching: list[Region] = [{}] * len(tree.nodes)
        self.ends: dict[int, Region] = {}
        for index, node in enumerate(tree.nodes):
            region = self._reaching[index]
            if not node.split:
                self.ends[index] = region
                continue
            feature = node.split.feature
            by_branch = [0] * (len(node.children) + 1)
            for bit, value in enumerate(self._values[feature]):
                by_branch[node.split.branch(value)] |= 1 << bit & region.get(feature, ANY)
            for child, taking in zip(node.children, by_branch, strict=False):
                self._reaching[child] = {**region, feature: taking}
            if by_branch[STOP]:
                self.ends[index] = {**region, feature: by_branch[STOP]}

    def values(self, end: int, feature: int) -> list[Value]:
        """Those that lead to an end whose path tests this feature. One number stands for each range."""
        return [self._values[feature][bit] for bit in members(self.ends[end][feature])]

    def ordinary(self, end: int, feature: int) -> int:
        """The bits of an end's values that are neither blanks nor special codes."""
        return self.ends[end].get(feature, ANY) & self.ordinary_values[feature]

    def neighbours(self, end: int, feature: int) -> Iterator[int]:
        """The other ends at which somebody from this one could arrive, were only this feature different."""
        own = self.ends[end]
        waiting = [0]
        while waiting:
            node = self._nodes[index := waiting.pop()]
            if not node.split:
                if index != end:
                    yield index
                continue
            tested = node.split.feature
            allowed = ANY if tested == feature else own.get(tested, ANY)
            if index != end and index in self.ends and self.ends[index][tested] & allowed:
                yield index
            waiting += [child for child in node.children if self._reaching[child][tested] & allowed]
