"""Sets of records as Python integers: bit i stands for record i, and `&`, `^` and `bit_count` run in C."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import itemgetter, xor
from typing import TypeVar

RecordSet = int
Item = TypeVar("Item")

_CORNERS = ((4, b"\x0f", (0, 1, 2, 3)), (2, b"\x33", (0, 1, 4, 5)), (1, b"\x55", (0, 2, 4, 6)))


def everyone(count: int) -> RecordSet:
    return (1 << count) - 1


def having(codes: bytes, wanted: Iterable[int]) -> RecordSet:
    """The records whose code, one byte each, is among `wanted`."""
    digits = bytearray(b"0" * 256)
    for code in wanted:
        digits[code] = ord("1")
    return int(codes.translate(digits)[::-1] or b"0", 2)


def members(records: RecordSet) -> Iterator[int]:
    """The positions in a set, lowest first."""
    digits = bin(records)[:1:-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


def bit_planes(codes: bytes) -> list[RecordSet]:
    """For each bit of a byte, lowest first, the records whose code has it.

    Every eight records make a square of bits. All squares are transposed at once, by swapping corners.
    """
    rows = [int.from_bytes(codes[start::8], "little") for start in range(8)]
    for side, pattern, uppers in _CORNERS:
        corner = int.from_bytes(pattern * (len(codes) // 8 + 1), "little")
        for upper in uppers:
            differing = (rows[upper] >> side ^ rows[upper + side]) & corner
            rows[upper + side] ^= differing
            rows[upper] ^= differing << side
    return rows


def by_code(codes: bytes, count: int) -> list[RecordSet]:
    """The records of each code, all of which are below `count`."""
    return by_number(bit_planes(codes), count, everyone(len(codes)))


def by_number(planes: Sequence[RecordSet], count: int, records: RecordSet) -> list[RecordSet]:
    """As `by_code`, from the codes' bit planes. Numbers too high for the planes are left off the end."""
    sets = [records]
    for plane in planes[: (count - 1).bit_length()]:
        with_bit = [some & plane for some in sets[: count - len(sets)]]
        sets[: len(with_bit)] = map(xor, sets, with_bit)
        sets += with_bit
    return sets


def select(items: Sequence[Item], records: RecordSet) -> Sequence[Item]:
    """The items at the positions in a set, found from the steps between its members."""
    steps = bin(records)[:1:-1].replace("1", "\n").splitlines(keepends=True) if records else ()
    return picked(items, list(accumulate(map(len, steps), initial=-1))[1:])


def picked(items: Sequence[Item], positions: Sequence[int]) -> Sequence[Item]:
    return itemgetter(*positions)(items) if len(positions) > 1 else [items[at] for at in positions]
