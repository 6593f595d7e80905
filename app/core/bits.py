"""Sets of records as Python integers: bit i stands for record i, and `&`, `^` and `bit_count` run in C."""

from collections.abc import Iterable, Iterator

RecordSet = int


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
