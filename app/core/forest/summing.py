"""Adds up a boosted forest without visiting its trees.

A *cell* is a band, category, special code or blank of one feature. QuickScorer gives each cell the leaves
that it allows, and an applicant's cells together allow one leaf a tree. Those leaves' steps are then summed
one binary digit at a time, by counting the leaves whose step has that digit.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import accumulate
from operator import and_

from app.core.coding import ValueMap, row_mapper
from app.core.forest.quickscorer import QuickScorer
from app.core.id3.boosting import UNIT
from app.core.id3.tree import Tree, stand_ins
from app.core.logistic import logistic


@lru_cache(maxsize=8192)
def probabilities_at(log_odds: int) -> tuple[float, float]:
    bad = logistic(log_odds / UNIT)
    return 1 - bad, bad


class Summer:
    """Cells are numbered through all the features. A *place* is an index into a row's cells."""

    def __init__(self, base: int, effects: Sequence[ValueMap], trees: Sequence[Tree]) -> None:
        scorer = QuickScorer(trees, leaves_only=True)
        self._all_leaves = scorer.all_nodes
        # By cell.
        self.effects: list[int] = []
        self._allowed: list[int] = []
        # By place: the feature's position, all its cells, and those that are numbers or named categories.
        self.positions = [one.position for one in effects]
        self.spans: list[range] = []
        self.ordinary: list[Sequence[int]] = []
        # By feature position and category.
        self.categories: dict[tuple[int, str], int] = {}
        to_cells = []
        for position, known, edges, results in effects:
            first = len(self.effects)
            self.effects += [*results, *known.values()]
            values = [*stand_ins(edges or (), known), *known]
            self._allowed += [scorer.possible(position, value) for value in values]
            unlisted = range(first, first + len(results))
            listed = {value: cell for cell, value in enumerate(known, unlisted.stop)}
            named = {(position, value): cell for value, cell in listed.items() if isinstance(value, str)}
            self.categories |= named
            to_cells.append(ValueMap(position, listed, edges, unlisted))
            self.spans.append(range(first, len(self.effects)))
            self.ordinary.append(list(named.values()) or unlisted)
        self.cells = row_mapper(to_cells)

        steps = [
            [tree.nodes[leaf].step for leaf in leaves]
            for tree, leaves in zip(trees, scorer.nodes, strict=True)
        ]
        self._base = base + sum(map(min, steps))
        above_lowest = [
            [step - lowest for step in some] for some, lowest in zip(steps, map(min, steps), strict=True)
        ]
        digits = max(map(max, above_lowest), default=0).bit_length()
        # For each binary digit, highest first, the leaves whose step has it.
        self._digits = [
            scorer.joined(
                [sum((step >> digit & 1) << bit for bit, step in enumerate(some)) for some in above_lowest]
            )
            for digit in reversed(range(digits))
        ]

    def log_odds(self, cells: Sequence[int]) -> int:
        leaves = reduce(and_, map(self._allowed.__getitem__, cells), self._all_leaves)
        return self._base + sum(map(self.effects.__getitem__, cells)) + self._sum_of_steps(leaves)

    def with_changes(
        self, cells: Sequence[int], changes: Sequence[tuple[int, Sequence[int]]]
    ) -> Iterator[int]:
        """The log-odds if one cell alone were different: for each of some places, with each of some cells."""
        allowed, effects = self._allowed, self.effects
        additive = self._base + sum(map(effects.__getitem__, cells))
        masks = list(map(allowed.__getitem__, cells))
        own = [masks[place] for place, _ in changes]
        for place, _ in changes:
            masks[place] = self._all_leaves
        before = reduce(and_, masks, self._all_leaves)
        afters = list(accumulate(reversed(own[1:]), and_, initial=self._all_leaves))
        for (place, others), mask in zip(changes, own, strict=True):
            leaves = before & afters.pop()
            rest = additive - effects[cells[place]]
            for cell in others:
                yield rest + effects[cell] + self._sum_of_steps(leaves & allowed[cell])
            before &= mask

    def _sum_of_steps(self, leaves: int) -> int:
        total = 0
        for with_digit in self._digits:
            total += total + (leaves & with_digit).bit_count()
        return total
