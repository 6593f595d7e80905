"""Each feature's best way to split a node, from the node's counts by code."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, compress
from math import fsum, inf, log
from operator import add, sub

from app.core.id3.coded_split import CodedSplit
from app.core.id3.coding import Coding
from app.core.id3.records import Counts, NodeRecords
from app.core.learner import BAD, GOOD

# A feature; its information gain times the node's size; about how much of that a feature of pure noise would
# get from as many tries; and the coded_split itself, which is worked out only for the winner.
Candidate = tuple[int, float, float, Callable[[], CodedSplit]]

# What noise gains, in bits, from one free choice: a chi-squared variable's mean over 2 ln 2.
CHANCE = 0.72
# And from each further category that may join either side, and each e-fold of further thresholds.
CHANCE_PER_CATEGORY, CHANCE_PER_LOG_CUT = 0.5, 0.6
# Categories are ranked as if each had this many more records, at the node's own class shares.
RANKING_PRIOR = 5


class Splitter:
    """Searches one node. A set of records holds `size * entropy = t[size] - sum(t[count])` bits.

    Below, a place is an index into a tally: the ordered codes come first, and then the apart ones.
    """

    def __init__(
        self, records: NodeRecords, min_leaf: int, group_categories: bool, max_branches: int
    ) -> None:
        self.records = records
        self.min_leaf = min_leaf
        self.group_categories = group_categories
        self.max_branches = max_branches
        self.t = records.numbering.sample.n_log_n(records.size)
        self.bits = self._bits_in(records.counts)

    def best(self, coding: Coding) -> Candidate | None:
        return self._best_of(coding, *self.records.tally(coding))

    def _best_of(self, coding: Coding, codes: Sequence[int], counts: Counts) -> Candidate | None:
        if coding.ordered and (ordered := bisect_left(codes, coding.ordered)):
            return self._threshold(coding, codes, counts, ordered)
        sizes = counts[0]
        for some in counts[1:]:
            sizes = list(map(add, sizes, some))
        places = list(compress(range(len(sizes)), sizes))
        if len(places) < 2:
            return None
        if not self.group_categories:
            return self._fan(coding, codes, counts, places, sizes)
        return self._two_groups(coding, codes, counts, places, sizes)

    def _fan(
        self, coding: Coding, codes: Sequence[int], counts: Counts, places: list[int], sizes: list[int]
    ) -> Candidate | None:
        """A branch for each value, of which at least two must be large enough for a leaf."""
        if len(places) > self.max_branches or sorted(sizes)[-2] < self.min_leaf:
            return None
        left = sum(map(self._bits_in, zip(*counts, strict=True)))
        coded_split = partial(CodedSplit, coding, [[codes[place]] for place in places])
        return coding.feature, self.bits - left, CHANCE * (len(places) - 1), coded_split

    def _two_groups(
        self, coding: Coding, codes: Sequence[int], counts: Counts, places: list[int], sizes: list[int]
    ) -> Candidate | None:
        least, best = inf, None
        for ranked in self._rankings(counts, places, sizes):
            left = self._bits_left([accumulate(map(some.__getitem__, ranked)) for some in counts])
            if (lowest := min(left)) < least:
                least, best = lowest, partial(cut_ranking, coding, [codes[at] for at in ranked], left)
        return (coding.feature, self.bits - least, chance_of_grouping(len(places)), best) if best else None

    def _threshold(
        self, coding: Coding, codes: Sequence[int], counts: Counts, ordered: int
    ) -> Candidate | None:
        """The best cut between numbers, or past them all, with each apart code on its better side."""
        up_to = [some[:ordered] for some in counts]
        apart: list[int] = []
        if sum([some[-1] for some in up_to]) < self.records.size:
            apart = [at for at in range(ordered, len(codes)) if any(some[at] for some in counts)]
        least, best = inf, None
        for joining in self._choices(counts, apart):
            firsts = up_to
            if joining:
                extras = [sum(map(some.__getitem__, joining)) for some in counts]
                firsts = [[n + extra for n in some] for some, extra in zip(up_to, extras, strict=True)]
            left = self._bits_left(firsts)
            if coding.direction:
                self._forbid_reversals(left, firsts, up_to, coding.direction)
            if (lowest := min(left)) < least:
                least, best = lowest, partial(cut_numbers, coding, codes, up_to, left, apart, joining)
        return (
            (coding.feature, self.bits - least, chance_of_threshold(ordered, len(apart)), best)
            if best
            else None
        )

    def _choices(self, counts: Counts, apart: list[int]) -> list[list[int]]:
        """The sets of apart places that are worth trying in the first branch."""
        choices = [[], apart] if apart else [apart]
        if len(apart) > 1:
            for ranked in self._rankings(counts, apart, list(map(sum, zip(*counts, strict=True)))):
                for cut in range(1, len(ranked)):
                    choices += [ranked[:cut], ranked[cut:]]
        return choices

    def _rankings(self, counts: Counts, places: list[int], sizes: list[int]) -> list[list[int]]:
        """Places by their share of each class in turn. With two classes, one ranking serves both."""
        if len(places) == 2:
            return [places]
        rankings = []
        for label in range(len(counts) == 2, len(counts)):
            prior = RANKING_PRIOR * self.records.counts[label] / self.records.size
            pairs = zip(counts[label], sizes, strict=True)
            shares = [(count + prior) / (size + RANKING_PRIOR) for count, size in pairs]
            rankings.append(sorted(places, key=shares.__getitem__))
        return rankings

    def _forbid_reversals(
        self,
        left: list[float],
        firsts: Sequence[Sequence[int]],
        up_to: Sequence[Sequence[int]],
        direction: int,
    ) -> None:
        """Rules out cuts between numbers whose bad rates run against the direction, if the best is one."""
        (good, bad), (all_good, all_bad) = firsts, self.records.counts
        numbers = up_to[GOOD][-1] + up_to[BAD][-1]

        def reversals(cuts: Iterable[int]) -> list[int]:
            return [
                cut
                for cut in cuts
                if (bad[cut] * all_good - good[cut] * all_bad) * direction >= 0
                and 0 < up_to[GOOD][cut] + up_to[BAD][cut] < numbers
            ]

        if reversals([left.index(min(left))]):
            for cut in reversals(range(len(left))):
                left[cut] = inf

    def _bits_left(self, firsts: Sequence[Iterable[int]]) -> list[float]:
        """What remains after each of some two-way splits, given the counts of its first branch."""
        totals, least, most = self.records.counts, self.min_leaf, self.records.size - self.min_leaf
        return [
            self._bits_in(row) + self._bits_in(list(map(sub, totals, row)))
            if least <= sum(row) <= most
            else inf
            for row in zip(*firsts, strict=True)
        ]

    def _bits_in(self, counts: Sequence[int]) -> float:
        return self.t[sum(counts)] - fsum(map(self.t.__getitem__, counts))


def chance_of_grouping(categories: int) -> float:
    return CHANCE + CHANCE_PER_CATEGORY * (categories - 2)


def chance_of_threshold(ordered: int, apart: int) -> float:
    return CHANCE + CHANCE_PER_LOG_CUT * log(ordered - 1 or 1) + CHANCE_PER_CATEGORY * apart


def cut_ranking(coding: Coding, ranked: Sequence[int], left: list[float]) -> CodedSplit:
    """The ranked codes, parted where the fewest bits are left."""
    cut = left.index(min(left)) + 1
    return CodedSplit(coding, [ranked[:cut], ranked[cut:]])


def cut_numbers(
    coding: Coding,
    codes: Sequence[int],
    up_to: Sequence[Sequence[int]],
    left: list[float],
    apart: Sequence[int] = (),
    joining: Sequence[int] = (),
) -> CodedSplit:
    """The cut that leaves the fewest bits. Of the `apart` places, those `joining` take the first branch."""
    cut = left.index(min(left))
    low = codes[cut] if any(some[cut] for some in up_to) else -1
    above = min(bisect_left(some, some[cut] + 1) for some in up_to)
    groups = [[codes[at] for at in joining], [codes[at] for at in apart if at not in joining]]
    return CodedSplit(coding, groups, low, codes[above] if above < len(left) else -1)
