"""ID3: split the records on the feature with the highest information gain, then do the same to each part."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import islice, repeat
from math import inf
from random import Random
from typing import NamedTuple

from app.core.id3.coding import Coding
from app.core.id3.division import Division
from app.core.id3.records import Records
from app.core.id3.settings import Settings
from app.core.id3.splitting import Candidate, Splitter
from app.core.id3.tree import Node, Tree
from app.core.learner import Progress

# Gains closer than this are equal but for rounding, and the feature that comes first by name wins.
TIE = 1e-12
# Records move to shorter vectors once they fill less than this share of ones that are long enough to matter.
SPARSE, LONG = 1 / 10, 3000


class Draw(NamedTuple):
    """Makes each node choose among `count` random features."""

    count: int
    random: Random

    def shuffled(self, codings: Sequence[Coding]) -> Iterator[Coding]:
        left = list(codings)
        while left:
            yield left.pop(int(self.random.random() * len(left)))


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
    waiting: list[tuple[float, int, int, Division, Records, Records | None]] = []

    def add(records: Records, guide: Records | None, depth: int) -> None:
        node = Node(records.counts, guide_counts=guide.counts if guide else ())
        nodes.append(node)
        pure = max(records.counts) == records.size
        if pure or records.size < 2 * settings.min_leaf or depth == settings.max_depth:
            return
        candidates: list[Candidate] = []
        if keep_gains or not guide:
            candidates = _search(records, 1, settings, draw)
        if keep_gains:
            node.gains = {feature: max(bits, 0.0) / records.size for feature, bits, _, _ in candidates}
        if guide:
            candidates = _search(guide, guide.size // records.size, settings, draw)
        if candidates:
            worth, best = _best(candidates, records.size, settings.chance_penalty)
            # With no limit on leaves the order is free, and finishing one branch first needs less memory.
            heappush(
                waiting,
                (-worth if settings.max_leaves else -depth, len(nodes) - 1, depth, best, records, guide),
            )

    add(records, guide, 0)
    leaves, most = 1, settings.max_leaves or inf
    while waiting and leaves < most:
        _, index, depth, best, part, guide_part = heappop(waiting)
        if leaves + len(best.groups) - 1 > most:
            continue
        leaves += len(best.groups) - 1
        nodes[index].split = best.to_split()
        nodes[index].children = range(len(nodes), len(nodes) + len(best.groups))
        guides = best.divide(guide_part) if guide_part else repeat(None)
        for branch, guide_branch in zip(best.divide(part), guides, strict=False):
            add(branch, guide_branch, depth + 1)
        progress(min(leaves / min(most, records.size / settings.min_leaf), 1.0))
    return Tree(nodes)


def grow_random(records: Records, settings: Settings, features: int, seed: int) -> tuple[Tree, Records]:
    """A tree on a random half of the records that draws `features` at each node, and the other half."""
    random = Random(seed)
    half, rest = records.parted(random.getrandbits)
    if not half.size:
        half, rest = rest, half
    return grow(half, settings, Draw(features, random)), rest


def _search(records: Records, copies: int, settings: Settings, draw: Draw | None) -> list[Candidate]:
    """Each feature's best split."""
    frame, min_leaf = records.frame, copies * settings.min_leaf
    codings = frame.sample.codings
    # Repacking serves every feature, so it pays later when a node looks at only a few.
    sparse = SPARSE * (draw.count / len(codings) if draw else 1)
    if frame.size > LONG and 4 * min_leaf <= records.size < sparse * frame.size:
        records.repack()
    search = Splitter(records, min_leaf, settings.group_categories).best
    if draw:
        return list(islice(filter(None, map(search, draw.shuffled(codings))), draw.count))
    return list(filter(None, map(search, codings)))


def _best(candidates: list[Candidate], size: int, chance_penalty: float) -> tuple[float, Division]:
    worths = [bits - chance_penalty * chance_bits for _, bits, chance_bits, _ in candidates]
    enough = max(worths) - TIE * size
    first = next(at for at, worth in enumerate(worths) if worth >= enough)
    return worths[first], candidates[first][-1]()
