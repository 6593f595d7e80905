"""Sets of records as Python integers: bit i stands for record i, and `&`, `^` and `bit_count` run in C."""

from collections.abc import Iterable, Iterator
from itertools import compress
from operator import xor
from typing import TypeVar

RecordSet = int
Item = TypeVar("Item")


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


_DIGIT_OF_BIT = [bytes(b"01"[code >> bit & 1] for code in range(256)) for bit in range(8)]
_TRUTH_OF_DIGIT = bytes.maketrans(b"01", b"\0\1")


def by_code(codes: bytes, count: int) -> list[RecordSet]:
    """The records of each code below `count`, at one pass over `codes` for each bit of a code."""
    backwards = codes[::-1] or b"\0"
    sets = [everyone(len(codes))]
    for bit in range((count - 1).bit_length()):
        plane = int(backwards.translate(_DIGIT_OF_BIT[bit]), 2)
        with_bit = [records & plane for records in sets]
        sets = [*map(xor, sets, with_bit), *with_bit]
    return sets[:count]


def select(items: Iterable[Item], records: RecordSet) -> list[Item]:
    """The items at the positions in a set."""
    return list(compress(items, bin(records)[:1:-1].encode().translate(_TRUTH_OF_DIGIT)))
