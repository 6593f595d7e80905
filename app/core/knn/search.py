"""The exact neighbour search. Records are held in blocks, and a block is searched all at once."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from heapq import merge
from itertools import groupby, repeat, starmap
from math import prod
from operator import call, getitem, itemgetter
from sys import getsizeof
from threading import Lock
from typing import Any, NamedTuple

from app.core.bits import RecordSet, everyone
from app.core.knn.codes import Codes
from app.core.knn.planes import Planes, add, ascending, at_most, equal, smallest, subtract
from app.core.knn.terms import Compared, Term

MAX_CACHE_BYTES = 128 * 2**20
# So that one column with a code for every record cannot take the whole cache.
MAX_CACHED_CODES = 512
MAX_COMBINATIONS = 256
# How many of a block's records show which codes are in use.
_RECORDS_SAMPLED = 1000

# The positions of the terms whose planes are added in advance.
Groups = Sequence[Sequence[int]]


class CodedRecords(NamedTuple):
    """The stored form of a block: a column of codes for each term."""

    ids: Sequence[str]
    labels: Codes
    columns: Sequence[Codes]

    @classmethod
    def load(cls, data: dict[str, Any]) -> "CodedRecords":
        return cls(data["ids"], Codes.load(data["labels"]), [Codes.load(codes) for codes in data["columns"]])

    def to_data(self) -> dict[str, Any]:
        columns = [codes.to_data() for codes in self.columns]
        return {"ids": list(self.ids), "labels": self.labels.to_data(), "columns": columns}

    def unpack(self) -> list[Sequence[int]]:
        return [codes.unpack() for codes in self.columns]

    def take(self, positions: Sequence[int]) -> "CodedRecords":
        ids = [self.ids[position] for position in positions]
        return CodedRecords(
            ids, self.labels.take(positions), [codes.take(positions) for codes in self.columns]
        )

    def without(self, erased: Container[str]) -> "CodedRecords":
        kept = [id_ not in erased for id_ in self.ids]
        if all(kept):
            return self
        ids = [id_ for id_ in self.ids if id_ not in erased]
        return CodedRecords(ids, self.labels.keep(kept), [codes.keep(kept) for codes in self.columns])


class _MemoryBudget:
    """The memory that one model may still spend on cached planes."""

    def __init__(self) -> None:
        self._left = MAX_CACHE_BYTES
        self._lock = Lock()

    def spend(self, planes: Planes) -> bool:
        size = getsizeof(planes) + sum(map(getsizeof, planes))
        with self._lock:
            if size > self._left:
                return False
            self._left -= size
            return True


class _PlaneCache(dict[Any, Planes]):
    """Distances to a block's records, by the applicant's code for one term or codes for several.

    Threads that miss together work out the same planes, so it does not matter whose are kept.
    """

    def __init__(self, measure: Callable[[Any], Planes], budget: _MemoryBudget) -> None:
        self._measure = measure
        self._budget = budget

    def __missing__(self, key: Any) -> Planes:
        planes = tuple(self._measure(key))
        if len(self) < MAX_CACHED_CODES and self._budget.spend(planes):
            self[key] = planes
        return planes


class SearchBlock:
    def __init__(
        self,
        records: CodedRecords,
        terms: Sequence[Term],
        groups: Groups,
        classes: int,
        budget: _MemoryBudget,
    ) -> None:
        self.size = len(records.ids)
        self.everyone = everyone(self.size)
        self.labels = records.labels
        self.columns = records.columns
        label_planes = records.labels.planes()
        self.by_class = [equal(label_planes, label, self.everyone) for label in range(classes)]
        self.caches = [
            _PlaneCache(partial(term.measure, column=Compared(codes)), budget)
            for term, codes in zip(terms, self.columns, strict=True)
        ]
        self._keys = [itemgetter(*group) for group in groups]
        self._sums = [
            _PlaneCache(partial(_summed, key(self.caches)), budget) if group[1:] else key(self.caches)
            for group, key in zip(groups, self._keys, strict=True)
        ]
        # Ids are seldom read, and take a fifth of the memory as one text. No id holds NUL.
        self._ids = "\0".join(records.ids).encode()

    def records(self) -> CodedRecords:
        return CodedRecords(self._ids.decode().split("\0") if self.size else [], self.labels, self.columns)

    def measure(self, codes: Sequence[int]) -> Planes:
        return add(map(getitem, self._sums, map(call, self._keys, repeat(codes))))


def _summed(caches: Sequence[_PlaneCache], codes: Sequence[int]) -> Planes:
    return add(map(getitem, caches, codes))


def _grouped(blocks: Sequence[CodedRecords]) -> Groups:
    """Terms with so few codes between them that their sum can be kept for every combination."""
    # The sums may take half of the cache, at about a bit for each record, term and combination.
    bits = sum(len(block.ids) * len(block.columns) for block in blocks)
    most = min(MAX_COMBINATIONS, 4 * MAX_CACHE_BYTES // max(bits, 1))
    columns = max(blocks, key=lambda block: len(block.ids)).columns
    variety = [len(set(codes.take(range(_RECORDS_SAMPLED)).unpack())) for codes in columns]
    groups: list[list[int]] = []
    for term in sorted(range(len(columns)), key=variety.__getitem__):
        if groups and prod(variety[at] for at in (*groups[-1], term)) <= most:
            groups[-1].append(term)
        else:
            groups.append([term])
    return groups


class Measured(NamedTuple):
    """A block's records lie at `floor` plus their number in `planes`."""

    block: SearchBlock
    floor: int
    planes: Planes

    def swap(self, position: int, old: int, new: int) -> "Measured":
        """The distances from an applicant who differs in one code."""
        cache = self.block.caches[position]
        return self._replace(planes=add([subtract(self.planes, cache[old]), cache[new]]))


# Some of a block's records, with their distances.
Found = tuple[Measured, RecordSet]


class Index:
    """Each block of difference adds `step` to a distance, which gives every block a lower bound."""

    def __init__(
        self, blocks: Sequence[CodedRecords], terms: Sequence[Term], classes: int, step: int
    ) -> None:
        budget, groups = _MemoryBudget(), _grouped(blocks)
        self.blocks = [SearchBlock(records, terms, groups, classes, budget) for records in blocks]
        self.classes = classes
        self._visits = [
            sorted(
                ((abs(place - home) * step, block) for place, block in enumerate(self.blocks) if block.size),
                key=itemgetter(0),
            )
            for home in range(len(self.blocks))
        ]

    def class_counts(self) -> list[int]:
        return [sum(block.by_class[c].bit_count() for block in self.blocks) for c in range(self.classes)]

    def measure(self, codes: Sequence[int], home: int) -> list[Measured]:
        return [Measured(block, floor, block.measure(codes)) for floor, block in self._visits[home]]

    def nearest(self, codes: Sequence[int], home: int, k: int) -> list[Found]:
        """The k nearest records, and every record tied with the last of them."""
        found: list[Found] = []
        radius = None
        for floor, block in self._visits[home]:
            if radius is not None and floor > radius:
                break
            radius = _gather(found, Measured(block, floor, block.measure(codes)), k, radius)
        return _trim(found, k)


def nearest_among(blocks: Iterable[Measured], k: int) -> list[Found]:
    """As `Index.nearest`, for distances that are already measured."""
    found: list[Found] = []
    radius = None
    for measured in blocks:
        radius = _gather(found, measured, k, radius)
    return _trim(found, k)


def rings(found: Iterable[Found]) -> Iterator[tuple[int, Measured, RecordSet]]:
    """The records of each block at each distance, nearest first."""
    return merge(*starmap(_rings_of_block, found), key=itemgetter(0))


def _rings_of_block(measured: Measured, records: RecordSet) -> Iterator[tuple[int, Measured, RecordSet]]:
    for distance, ring in ascending(measured.planes, records):
        yield measured.floor + distance, measured, ring


def _gather(found: list[Found], measured: Measured, k: int, radius: int | None) -> int | None:
    """Adds the block's candidates, and returns a distance within which k records are known to lie."""
    block, floor, planes = measured
    if radius is not None:
        records = at_most(planes, radius - floor, block.everyone)
    elif block.size >= k:
        radius, records = smallest(planes, k, block.everyone)
        radius += floor
    else:
        records = block.everyone
    if records:
        found.append((measured, records))
    return radius


def _trim(found: list[Found], k: int) -> list[Found]:
    """Candidates from several blocks may be more than enough."""
    if len(found) < 2:
        return found
    nearest: list[Found] = []
    for _, tied in groupby(rings(found), key=itemgetter(0)):
        for _, measured, ring in tied:
            nearest.append((measured, ring))
            k -= ring.bit_count() if k > 0 else 0
        if k <= 0:
            break
    return nearest
