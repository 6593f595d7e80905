"""ID3: split the records on the feature with the highest information gain, then do the same to each part."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count, islice, repeat
from operator import attrgetter
from random import Random
from typing import NamedTuple

from app.core.id3.coded_split import CodedSplit
from app.core.id3.coding import Coding
from app.core.id3.records import NodeRecords
from app.core.id3.settings import GrowthSettings
from app.core.id3.splitting import Candidate, Splitter
from app.core.id3.tree import Node, Tree
from app.core.id3.two_classes import TwoClassSplitter
from app.core.learner import Progress

# Gains closer than this are equal but for rounding, and the feature that comes first by name wins.
TIE = 1e-12
# Records move to shorter vectors once they fill less than this share of ones that are long enough to matter.
SPARSE, LONG = 1 / 6, 10_000


class FeatureSampler(NamedTuple):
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
    records: NodeRecords
    teacher: NodeRecords | None


def grow(
    records: NodeRecords,
    settings: GrowthSettings,
    sampler: FeatureSampler | None = None,
    teacher: NodeRecords | None = None,
    keep_gains: bool = False,
    progress: Progress = lambda share: None,
) -> Tree:
    """Under `max_leaves` the most useful split is made next, so the first nodes are the best smaller tree.

    A `teacher` holds each record the same number of times, under other labels. Splits are then chosen on it,
    while counts and gains remain those of `records`. Probabilities are left to `smooth`.
    """
    nodes: list[Node] = []
    waiting: list[tuple[float, int, CodedSplit, _Leaf]] = []
    arrivals = count()
    max_leaves = settings.max_leaves or records.size
    leaves, settled = 1, 0

    def add(records: NodeRecords, teacher: NodeRecords | None, depth: int) -> None:
        nodes.append(Node(records.counts, teacher_counts=teacher.counts if teacher else ()))
        consider(_Leaf(nodes[-1], depth, records, teacher))

    def consider(leaf: _Leaf) -> None:
        nonlocal settled
        if choice := choose_split(leaf, settings, max(max_leaves - leaves + 1, 2), sampler, keep_gains):
            worth, coded_split = choice
            # With no limit on leaves the order is free, and finishing one branch first needs less memory.
            heappush(
                waiting,
                (-worth if settings.max_leaves else -leaf.depth, next(arrivals), coded_split, leaf),
            )
        else:
            settled += leaf.records.size

    add(records, teacher, 0)
    while waiting and leaves < max_leaves:
        _, _, coded_split, leaf = heappop(waiting)
        branches = len(coded_split.groups)
        if leaves + branches - 1 > max_leaves:
            consider(leaf)  # Other splits took the room; one with fewer branches may still fit.
            continue
        leaves += branches - 1
        leaf.node.split = coded_split.to_split()
        leaf.node.children = range(len(nodes), len(nodes) + branches)
        teachers = coded_split.divide(leaf.teacher) if leaf.teacher else repeat(None)
        for part, teacher_part in zip(coded_split.divide(leaf.records), teachers, strict=False):
            add(part, teacher_part, leaf.depth + 1)
        progress(max(leaves / max_leaves, settled / records.size))
    return Tree(nodes)


def grow_random(
    records: NodeRecords, settings: GrowthSettings, features: int, seed: int
) -> tuple[Tree, NodeRecords]:
    """A tree on a random half of the records that draws `features` at each node, and the other half.

    An odd seed takes the half that the seed before it left, so that all records weigh the same in a forest.
    """
    half, rest = records.parted(Random(seed // 2).getrandbits)
    if not half.size or (seed % 2 and rest.size):
        half, rest = rest, half
    return grow(half, settings, FeatureSampler(features, Random(seed))), rest


def choose_split(
    leaf: _Leaf, settings: GrowthSettings, max_branches: int, sampler: FeatureSampler | None, keep_gains: bool
) -> tuple[float, CodedSplit] | None:
    """A leaf's best split and the bits that it is worth, if the leaf is to be split at all."""
    node, depth, records, teacher = leaf
    size = records.size
    if max(records.counts) == size or size < 2 * settings.min_leaf or depth == settings.max_depth:
        return None
    candidates: list[Candidate] = []
    if keep_gains or not teacher:
        candidates = _search(records, settings.min_leaf, settings, max_branches, sampler)
    if keep_gains:
        node.gains = {feature: max(bits, 0.0) / size for feature, bits, _, _ in candidates}
    if teacher:
        candidates = _search(
            teacher, settings.min_leaf * teacher.size // size, settings, max_branches, sampler
        )
    if not candidates:
        return None
    worths = [bits - settings.chance_penalty * chance_bits for _, bits, chance_bits, _ in candidates]
    enough = max(worths) - TIE * size
    first = next(at for at, worth in enumerate(worths) if worth >= enough)
    *_, coded_split = candidates[first]
    return worths[first], coded_split()


def _search(
    records: NodeRecords,
    min_leaf: int,
    settings: GrowthSettings,
    max_branches: int,
    sampler: FeatureSampler | None,
) -> list[Candidate]:
    """Each feature's best split."""
    numbering = records.numbering
    codings = numbering.sample.codings
    # Repacking serves every feature, so it pays later when a node looks at only a few.
    sparse = SPARSE * (min(sampler.features / len(codings), 1) if sampler else 1)
    if numbering.size > LONG and 4 * min_leaf <= records.size < sparse * numbering.size:
        records.repack()
    splitter = TwoClassSplitter if len(records.counts) == 2 else Splitter
    search = splitter(records, min_leaf, settings.group_categories, max_branches).best
    tried = filter(attrgetter("matters"), sampler.shuffled(codings) if sampler else codings)
    return list(islice(filter(None, map(search, tried)), sampler.features if sampler else None))
