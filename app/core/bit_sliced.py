"""A whole number for each record, held as bit planes, so that one operation does arithmetic for them all.

Plane k is the set of records whose number has bit k, in two's complement.
"""

from collections.abc import Iterable, Sequence

from app.core.bits import RecordSet, bit_planes

Planes = Sequence[RecordSet]

BITS = 20


def from_numbers(numbers: Iterable[int]) -> Planes:
    data = b"".join([number.to_bytes(3, "little", signed=True) for number in numbers])
    return [plane for byte in range(3) for plane in bit_planes(data[byte::3])][:BITS]


def from_groups(groups: Iterable[tuple[int, RecordSet]]) -> Planes:
    """Each group's records have its number, and any others have zero."""
    planes = [0] * BITS
    for number, records in groups:
        for bit in range(BITS):
            if number >> bit & 1:
                planes[bit] |= records
    return planes


def add(first: Planes, second: Planes) -> Planes:
    total, carry = [], 0
    for one, other in zip(first, second, strict=True):
        either = one ^ other
        total.append(either ^ carry)
        carry = one & other | either & carry
    return total


def negative(planes: Planes) -> RecordSet:
    return planes[-1]


def to_groups(planes: Planes, records: RecordSet, lowest_bit: int = 0) -> list[tuple[int, RecordSet]]:
    """These records by their number, which is rounded down to a multiple of 2 ** `lowest_bit`."""
    groups = [(0, records)]
    for bit in reversed(range(lowest_bit, BITS)):
        weight = -(1 << bit) if bit == BITS - 1 else 1 << bit
        parted = []
        for number, some in groups:
            with_bit = some & planes[bit]
            parted += [(number, some ^ with_bit), (number + weight, with_bit)]
        groups = [group for group in parted if group[1]]
    return groups
