"""ID3: split the records on the feature with the highest information gain, then do the same to each part."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count, islice, repeat
from random import Random
from typing import NamedTuple

from app.core.id3.coding import Coding
from app.core.id3.division import Division
from app.core.id3.records import Records
from app.core.id3.settings import Settings
from app.core.id3.splitting import Candidate, Splitter
from app.core.id3.tree import Node, Tree
from app.core.id3.two_classes import TwoClassSplitter
from app.core.learner import Progress

# Gains closer than this are equal but for rounding, and the feature that comes first by name wins.
TIE = 1e-12
# Records move to shorter vectors once they fill less than this share of ones that are long enough to matter.
SPARSE, LONG = 1 / 6, 10_000


class Draw(NamedTuple):
    """Makes each node choose among so many random features."""

    features: int
    random: Random

    def shuffled(self, codings: Sequence[Coding]) -> Iterator[Coding]:
        left = list(codings)
        while left:
            yield left.pop(int(self.random.random() * len(left)))


class _Leaf(NamedTuple):
    node: Node
    depth: int
    records: Records
    guide: Records | None


def grow(
    records: Records,
    settings: Settings,
    draw: Draw | None = None,
    guide: Records | None = None,
    keep_gains: bool = False,
    progress: Progress = lambda share: None,
) -> Tree:
    """Under `max_leaves` the most useful split is made next, so the first nodes are the best smaller tree.

    A `guide` holds each record the same number of times, under other labels. Splits are then chosen on it,
    while counts and gains remain those of `records`. Probabilities are left to `smooth`.
    """
    nodes: list[Node] = []
    waiting: list[tuple[float, int, Division, _Leaf]] = []
    arrivals = count()
    most = settings.max_leaves or records.size
    leaves, settled = 1, 0

    def add(records: Records, guide: Records | None, depth: int) -> None:
        nodes.append(Node(records.counts, guide_counts=guide.counts if guide else ()))
        consider(_Leaf(nodes[-1], depth, records, guide))

    def consider(leaf: _Leaf) -> None:
        nonlocal settled
        if choice := _choose(leaf, settings, max(most - leaves + 1, 2), draw, keep_gains):
            worth, division = choice
            # With no limit on leaves the order is free, and finishing one branch first needs less memory.
            heappush(
                waiting, (-worth if settings.max_leaves else -leaf.depth, next(arrivals), division, leaf)
            )
        else:
            settled += leaf.records.size

    add(records, guide, 0)
    while waiting and leaves < most:
        _, _, division, leaf = heappop(waiting)
        branches = len(division.groups)
        if leaves + branches - 1 > most:
            consider(leaf)  # Other splits took the room; one with fewer branches may still fit.
            continue
        leaves += branches - 1
        leaf.node.split = division.to_split()
        leaf.node.children = range(len(nodes), len(nodes) + branches)
        guides = division.divide(leaf.guide) if leaf.guide else repeat(None)
        for part, guide_part in zip(division.divide(leaf.records), guides, strict=False):
            add(part, guide_part, leaf.depth + 1)
        progress(max(leaves / most, settled / records.size))
    return Tree(nodes)


def grow_random(records: Records, settings: Settings, features: int, seed: int) -> tuple[Tree, Records]:
    """A tree on a random half of the records that draws `features` at each node, and the other half.

    An odd seed takes the half that the seed before it left, so that all records weigh the same in a forest.
    """
    half, rest = records.parted(Random(seed // 2).getrandbits)
    if not half.size or (seed % 2 and rest.size):
        half, rest = rest, half
    return grow(half, settings, Draw(features, Random(seed))), rest


def _choose(
    leaf: _Leaf, settings: Settings, most_branches: int, draw: Draw | None, keep_gains: bool
) -> tuple[float, Division] | None:
    """A leaf's best split and the bits that it is worth, if the leaf is to be split at all."""
    node, depth, records, guide = leaf
    size = records.size
    if max(records.counts) == size or size < 2 * settings.min_leaf or depth == settings.max_depth:
        return None
    candidates: list[Candidate] = []
    if keep_gains or not guide:
        candidates = _search(records, settings.min_leaf, settings, most_branches, draw)
    if keep_gains:
        node.gains = {feature: max(bits, 0.0) / size for feature, bits, _, _ in candidates}
    if guide:
        candidates = _search(guide, settings.min_leaf * guide.size // size, settings, most_branches, draw)
    if not candidates:
        return None
    worths = [bits - settings.chance_penalty * chance_bits for _, bits, chance_bits, _ in candidates]
    enough = max(worths) - TIE * size
    first = next(at for at, worth in enumerate(worths) if worth >= enough)
    *_, division = candidates[first]
    return worths[first], division()


def _search(
    records: Records, min_leaf: int, settings: Settings, most_branches: int, draw: Draw | None
) -> list[Candidate]:
    """Each feature's best split."""
    frame = records.frame
    codings = frame.sample.codings
    # Repacking serves every feature, so it pays later when a node looks at only a few.
    sparse = SPARSE * (min(draw.features / len(codings), 1) if draw else 1)
    if frame.size > LONG and 4 * min_leaf <= records.size < sparse * frame.size:
        records.repack()
    splitter = TwoClassSplitter if len(records.counts) == 2 else Splitter
    search = splitter(records, min_leaf, settings.group_categories, most_branches).best
    if draw:
        return list(islice(filter(None, map(search, draw.shuffled(codings))), draw.features))
    return list(filter(None, map(search, codings)))
