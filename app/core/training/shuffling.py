"""Putting records in an order that looks random and follows from their content alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2s
from itertools import compress
from math import inf, prod
from struct import Struct

from app.core.table import Column, Value
from app.core.values import category_key

# Equal records in a larger group than this are a kind of applicant, not copies of one.
_MAX_COPIES = 20
_PROFILE_SIZE = 2000


def fingerprints(features: Sequence[Column]) -> list[int]:
    """A number for each record that is the same for equal records, in every process."""
    pack = Struct(f"<{len(features)}d").pack
    return [_digest(content) for content in map(pack, *map(_as_numbers, features))]


def class_order(prints: Sequence[int], labels: Sequence[int], classes: int) -> list[int]:
    """The classes from largest to smallest, with ties settled by their records and not their names."""
    members: list[list[int]] = [[] for _ in range(classes)]
    for label, fingerprint in zip(labels, prints, strict=True):
        members[label].append(fingerprint)
    return sorted(range(classes), key=lambda label: (-len(members[label]), sum(members[label])))


def shuffled(
    features: Sequence[Column],
    prints: Sequence[int],
    labels: Sequence[int],
    tie_breakers: Sequence[Sequence[Value]],
) -> list[int]:
    """The records' positions in their new order.

    Copies of a record stay side by side, so that no slice is tested on what another was fitted to. But
    where the features allow so few combinations that different people coincide, equal records are spread
    like any others, since a slice without them would not be a fair sample.
    """
    keys = list(map(int.__add__, prints, labels))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    groups = _equal_records(keys)
    if not groups:
        return order
    max_together = 1 if _people_coincide(features, order) else _MAX_COPIES
    for key, positions in groups.items():
        positions.sort(key=lambda position: [str(values[position]) for values in tie_breakers])
        together = len(positions) <= max_together
        for copy, position in enumerate(positions):
            keys[position] = key + (copy << 8) if together else _digest(b"%d %d" % (key, copy))
    return sorted(order, key=keys.__getitem__)


def by_customer(order: Sequence[int], prints: Sequence[int], customers: Sequence[Value]) -> list[int]:
    """The same records with each customer's side by side, so that a learner's own slices part few of them."""
    loans: dict[Value | tuple[int], list[int]] = defaultdict(list)
    for position in order:
        loans[(position,) if customers[position] is None else customers[position]].append(position)
    # Ordered by their first loans, customers with many would crowd the start.
    groups = sorted(loans.values(), key=lambda group: _digest(b"%d" % sum(prints[at] for at in group)))
    return [position for group in groups for position in group]


def _digest(content: bytes) -> int:
    return int.from_bytes(blake2s(content).digest()[:8])


def _as_numbers(column: Column) -> Iterable[object]:
    if column.type == "number":
        blank: dict[Value, Value] = {None: inf}
        return map(blank.get, column.values, column.values) if None in column.values else column.values
    categories = sorted(set(column.values) - {None}, key=lambda value: (category_key(value), value))
    codes = {value: float(code) for code, value in enumerate([None, *categories])}
    return map(codes.__getitem__, column.values)


def _equal_records(keys: Sequence[int]) -> dict[int, list[int]]:
    repeated = {key for key, count in Counter(keys).items() if count > 1}
    groups = defaultdict(list)
    for position in compress(range(len(keys)), map(repeated.__contains__, keys)):
        groups[keys[position]].append(position)
    return groups


def _people_coincide(features: Sequence[Column], order: Sequence[int]) -> bool:
    """Whether one record in twenty would have a twin by chance, were the features independent."""
    profile = order[:: 1 + len(order) // _PROFILE_SIZE]
    chances = []
    for column in features:
        counts = Counter(map(column.values.__getitem__, profile))
        chances.append(sum(count**2 for count in counts.values()) / len(profile) ** 2)
    return prod(chances) * len(order) > 0.05
