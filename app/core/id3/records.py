"""The records at a node as one bit vector a class, and the counting and dividing of them."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, chain
from math import log2
from operator import or_, sub, xor
from struct import Struct

from app.core.bits import RecordSet, by_code, everyone, picked, select
from app.core.id3.coding import MAX_NARROW, Coding, encode
from app.core.learner import Sample
from app.core.table import Row

# For each class, a count for each of some codes.
Counts = list[list[int]]
# For each class, the places of some records in the sample, ascending.
Positions = Sequence[Sequence[int]]


class CodedSample:
    """A sample made ready for growing any number of trees."""

    def __init__(self, sample: Sample, bands: int | None, pool_rare: bool, narrow: bool = False) -> None:
        self.size = len(sample.labels)
        self.codings: list[Coding] = []
        self.wide: dict[int, Sequence[int]] = {}
        self.width = width = max(len(sample.features), 1)
        table = bytearray(self.size * width)
        for feature in range(len(sample.features)):
            coding, codes = encode(sample, feature, bands, pool_rare, narrow)
            self.codings.append(coding)
            if coding.size > MAX_NARROW:
                self.wide[feature] = codes
            else:
                table[feature::width] = codes
        # Held record by record, so that gathering a node's records is one pass for all features.
        self.coded_rows = [row for (row,) in Struct(f"{width}s").iter_unpack(table)]
        self._table = table
        self.source = sample
        self._rows: list[Row] = []
        self._n_log_n = [0.0]

    def codes(self, feature: int) -> bytes:
        """Every record's code, for a feature whose codes fit a byte."""
        return bytes(self._table[feature :: self.width])

    def records_between(self, start: int, stop: int) -> "NodeRecords":
        by_class: list[list[int]] = [[] for _ in range(self.source.classes)]
        for position, label in enumerate(self.source.labels[start:stop], start):
            by_class[label].append(position)
        return NodeRecords.packed(self, by_class)

    def rows_at(self, positions: Sequence[int]) -> Iterator[Row]:
        """The values of the records at ascending positions. Rows are made only as far as needed."""
        if positions and positions[-1] >= len(self._rows):
            span = slice(len(self._rows), positions[-1] + 1)
            self._rows += zip(*[column.values[span] for column in self.source.features], strict=True)
        return map(self._rows.__getitem__, positions)

    def n_log_n(self, most: int) -> list[float]:
        """A table of n * log2(n), at least up to `most`."""
        table = self._n_log_n
        if len(table) <= most:
            table += [n * log2(n) for n in range(len(table), most + 1)]
        return table


class Numbering:
    """Records that share a numbering: in a class's vectors, bit i is the record at `positions[class][i]`."""

    def __init__(self, sample: CodedSample, positions: Positions) -> None:
        self.sample = sample
        self.positions = positions
        self.size = sum(map(len, positions))
        self._masks: dict[int, list[list[RecordSet]]] = {}

    @cached_property
    def _tables(self) -> list[bytes]:
        return [b"".join(picked(self.sample.coded_rows, some)) for some in self.positions]

    def masks(self, coding: Coding) -> list[list[RecordSet]]:
        """For each class, the records of each code; for an ordered code, with those of all lower ones."""
        masks = self._masks.get(coding.feature)
        if masks is None:
            masks = [
                by_code(table[coding.feature :: self.sample.width], coding.size) for table in self._tables
            ]
            for sets in masks:
                sets[: coding.ordered] = accumulate(sets[: coding.ordered], or_)
            self._masks[coding.feature] = masks
        return masks


class NodeRecords:
    def __init__(self, numbering: Numbering, vectors: list[RecordSet]) -> None:
        self.numbering = numbering
        self.vectors = vectors
        self.counts = [vector.bit_count() for vector in vectors]
        self.size = sum(self.counts)
        self._tallies: dict[int, Counts] = {}
        # For the second of two branches, the parent's and the first's: its own are their difference.
        self._related: tuple[dict[int, Counts], dict[int, Counts]] = ({}, {})

    @classmethod
    def packed(cls, sample: CodedSample, positions: Positions) -> "NodeRecords":
        """The records at these positions, in a numbering of their own."""
        return cls(Numbering(sample, positions), [everyone(len(some)) for some in positions])

    def repack(self) -> None:
        """Moves to vectors that are no longer than they need to be."""
        self.numbering = Numbering(self.numbering.sample, self.positions)
        self.vectors = list(map(everyone, self.counts))

    @cached_property
    def positions(self) -> Positions:
        return list(map(select, self.numbering.positions, self.vectors))

    def parted(self, choose: Callable[[int], RecordSet]) -> tuple["NodeRecords", "NodeRecords"]:
        """The records that `choose` picks from each class, given the length of its vector, and the others."""
        pairs = zip(self.vectors, self.numbering.positions, strict=True)
        chosen = [vector & choose(len(some)) for vector, some in pairs]
        return NodeRecords(self.numbering, chosen), NodeRecords(
            self.numbering, list(map(xor, self.vectors, chosen))
        )

    def tally(self, coding: Coding) -> tuple[Sequence[int], Counts]:
        """Ascending codes, among them all that occur here, and their counts, cumulative as in `masks`."""
        if coding.size > MAX_NARROW:
            return self._tally_wide(coding)
        feature = coding.feature
        parent, sibling = self._related
        counts = []
        if feature in sibling and feature in parent:
            for whole, part in zip(parent[feature], sibling[feature], strict=True):
                counts.append(list(map(sub, whole, part)))
        else:
            for vector, masks in zip(self.vectors, self.numbering.masks(coding), strict=True):
                counts.append([(vector & mask).bit_count() for mask in masks])
        self._tallies[feature] = counts
        return coding.codes, counts

    def _tally_wide(self, coding: Coding) -> tuple[Sequence[int], Counts]:
        code_at = self.numbering.sample.wide[coding.feature]
        found = [sorted([code_at[position] for position in some]) for some in self.positions]
        codes = sorted(set(chain(*found)))
        ordered = bisect_left(codes, coding.ordered)
        counts = []
        for some in found:
            apart = Counter(some[bisect_left(some, coding.ordered) :]) if codes[ordered:] else Counter()
            up_to = [bisect_right(some, code) for code in codes[:ordered]]
            counts.append(up_to + [apart[code] for code in codes[ordered:]])
        return codes, counts

    def divide(self, coding: Coding, low: int, groups: Sequence[Iterable[int]]) -> list["NodeRecords"]:
        """A branch for each group of apart codes. Ordered codes join the first up to `low`, else the last."""
        if coding.size > MAX_NARROW:
            return self._divide_wide(coding, low, groups)
        branches = []
        rest = self.vectors
        for group in groups[:-1]:
            codes = [*group, low] if low >= 0 else group
            pairs = zip(rest, self.numbering.masks(coding), strict=True)
            taken = [vector & reduce(or_, [masks[code] for code in codes]) for vector, masks in pairs]
            branches.append(NodeRecords(self.numbering, taken))
            rest = list(map(xor, rest, taken))
        last = NodeRecords(self.numbering, rest)
        if len(branches) == 1:
            last._related = self._tallies, branches[0]._tallies
        return [*branches, last]

    def _divide_wide(self, coding: Coding, low: int, groups: Sequence[Iterable[int]]) -> list["NodeRecords"]:
        code_at = self.numbering.sample.wide[coding.feature]
        branch_of = {code: branch for branch, group in enumerate(groups) for code in group}
        branches: list[list[list[int]]] = [[[] for _ in self.vectors] for _ in groups]
        for label, some in enumerate(self.positions):
            for position in some:
                code = code_at[position]
                branches[0 if code <= low else branch_of.get(code, -1)][label].append(position)
        return [NodeRecords.packed(self.numbering.sample, positions) for positions in branches]
