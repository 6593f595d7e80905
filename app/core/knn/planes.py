"""Arithmetic on one whole number for each record, all records at once.

The numbers are held as bit planes: plane b is the set of records whose number has bit b set.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from app.core.bits import RecordSet, by_number, everyone

Planes = Sequence[RecordSet]

_FIRST_RECORDS = everyone(2048)


def look_up(planes: Planes, table: Sequence[int], records: RecordSet) -> Planes:
    """The numbers `table[number]`."""
    by_entry: dict[int, RecordSet] = {}
    for entry, holders in zip(table, by_number(planes, len(table), records), strict=False):
        if entry and holders:
            by_entry[entry] = by_entry.get(entry, 0) | holders
    found = [0] * max(by_entry, default=0).bit_length()
    for entry, holders in by_entry.items():
        for bit in range(entry.bit_length()):
            if entry >> bit & 1:
                found[bit] |= holders
    return found


def add(numbers: Iterable[Planes]) -> Planes:
    """The sum, by carry-save adders: each turns three planes of one weight into a plane and a carry."""
    total = []
    carries: list[RecordSet] = []
    columns = zip_longest(*numbers)
    while (column := next(columns, ())) or carries:
        carries += filter(None, column)
        pending = iter(carries)
        plane = next(pending, 0)
        if len(carries) & 1 or not carries:
            carries = []
        else:
            second = next(pending)
            carries = [plane & second]
            plane ^= second
        for first in pending:
            second = next(pending)
            odd = first ^ second
            carries.append(first & second | odd & plane)
            plane ^= odd
        total.append(plane)
    return total


def subtract(planes: Planes, part: Planes) -> Planes:
    """No number in `part` may be the larger."""
    rest = []
    borrow = 0
    for plane, taken in zip_longest(planes, part, fillvalue=0):
        odd = plane ^ taken
        rest.append(odd ^ borrow)
        borrow ^= odd & (taken ^ borrow)
    return rest


def difference(planes: Planes, number: int, records: RecordSet) -> Planes:
    """How far the numbers of `records` lie from `number`; zero for the other records."""
    digits = []
    borrow = 0
    for bit in range(max(len(planes), number.bit_length())):
        plane = planes[bit] & records if bit < len(planes) else 0
        clear = plane ^ records
        if number >> bit & 1:
            digits.append(clear ^ borrow)
            borrow |= clear
        else:
            digits.append(plane ^ borrow)
            borrow &= clear
    # A last borrow marks a negative result, which is negated by flipping the bits above its lowest one.
    flip = 0
    for bit, digit in enumerate(digits):
        digits[bit] = digit ^ flip
        flip |= digit & borrow
    return digits


def equal(planes: Planes, number: int, records: RecordSet) -> RecordSet:
    if number >> len(planes):
        return 0
    for bit, plane in enumerate(planes):
        records = records & plane if number >> bit & 1 else records ^ records & plane
    return records


def at_most(planes: Planes, limit: int, records: RecordSet) -> RecordSet:
    if limit < 0:
        return 0
    if limit >> len(planes):
        return records
    above = 0
    for bit, plane in enumerate(planes):
        above = above & plane if limit >> bit & 1 else above | plane
    return records ^ records & above


def smallest(planes: Planes, count: int, records: RecordSet) -> tuple[int, RecordSet]:
    """The `count`-th smallest number, and every record with that number or less."""
    number = chosen = 0
    # Counting is the slowest operation on a set, and in a large one the first records often settle it.
    large = records.bit_length() > 4 * _FIRST_RECORDS.bit_length()
    for plane in reversed(planes):
        high = records & plane
        low = records ^ high
        number += number
        if (large and (low & _FIRST_RECORDS).bit_count() >= count) or (found := low.bit_count()) >= count:
            records = low
        else:
            number += 1
            count -= found
            records = high
            if found:
                chosen |= low
    return number, chosen | records


def ascending(planes: Planes, records: RecordSet) -> Iterator[tuple[int, RecordSet]]:
    """Each number that occurs among `records`, with the records that have it."""
    postponed = [(0, len(planes), records)] if records else []
    while postponed:
        number, bit, records = postponed.pop()
        while bit:
            bit -= 1
            high = records & planes[bit]
            if high == records:
                number |= 1 << bit
            elif high:
                postponed.append((number | 1 << bit, bit, high))
                records ^= high
        yield number, records
