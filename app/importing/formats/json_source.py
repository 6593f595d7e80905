"""A JSON array of objects, or JSON Lines, read a block at a time."""

import json
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import orjson

from app.core.values import storable
from app.errors import InvalidError
from app.importing.blocks import JsonBlock
from app.importing.options import Limits

_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*([,\]]?)\s*")
_OPEN_OBJECT = re.compile(r'\s*\{\s*?[\r\n]\s*"')
_UNPARSED = object()


class JsonSource:
    """The `Source` for JSON. `first` is the first block of the text."""

    decimal = "."
    unnamed: frozenset[str] = frozenset()
    header_line = 1
    counts_days_from_1904 = is_text = False
    omits_trailing_blanks = False

    def __init__(self, first: str, rest: Iterator[str], limits: Limits) -> None:
        self._limits = limits
        self._unclaimed = len(first)
        rest = self._measured(rest)
        start = _skip_space(first, 0)
        self.place = "record"
        self.is_array = first[start] == "["
        if self.is_array:
            self._batches = _ItemScanner(limits, in_array=True).batches(chain([first[start + 1 :]], rest))
        elif _OPEN_OBJECT.match(first):
            self._batches = _ItemScanner(limits, in_array=False).batches(chain([first], rest))
        else:
            self.place = "line"
            self._batches = _line_batches(chain([first], rest), limits)

    def blocks(self) -> Iterator[JsonBlock]:
        count = 0
        for lines, records in self._batches:
            count += len(records)
            self._limits.check_rows(count)
            broken = {}
            if set(map(type, records)) - {dict}:
                for position, record in enumerate(records):
                    if not isinstance(record, dict):
                        fault = "valid JSON" if record is _UNPARSED else "an object of names and values"
                        broken[position] = (
                            f"{self.place.title()} {lines[position]} is not {fault}. Correct it."
                        )
                        records[position] = {}
            if records:
                self._limits.check_columns(max(map(len, records)))
                # Each record is given the block's mean length, which is near enough to bound a chunk.
                lengths, self._unclaimed = [self._unclaimed // len(records)] * len(records), 0
                yield JsonBlock(lines, lengths, broken, {}, records)

    def _measured(self, texts: Iterator[str]) -> Iterator[str]:
        for text in texts:
            self._unclaimed += len(text)
            yield text


Batches = Iterator[tuple[list[int], list[Any]]]


def _line_batches(blocks: Iterator[str], limits: Limits) -> Batches:
    unfinished, first_number, records = "", 1, 0
    for block in chain(blocks, ["\n"]):
        text = unfinished + block
        *lines, unfinished = text.split("\n" if "\n" in text else "\r")
        limits.check_record(max(map(len, [unfinished, *lines])))
        numbers = [number for number, line in enumerate(lines, first_number) if line.strip()]
        first_number += len(lines)
        records += len(numbers)
        limits.check_non_records(first_number - records, records)
        lines = list(filter(str.strip, lines))
        yield numbers, list(map(_loads_line if _suits_orjson(text) else _loads_exactly, lines))


def _loads_line(line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        return _loads_exactly(line)


def _loads_exactly(line: str) -> Any:
    try:
        return _EXACT.decode(line)
    except (ValueError, RecursionError):
        return _UNPARSED


class _ItemScanner:
    """Takes the whole items off the front of the text so far, and keeps the rest for the next block."""

    def __init__(self, limits: Limits, in_array: bool) -> None:
        self._limits = limits
        self._in_array = in_array
        self._closed = False
        self._count = 0

    def batches(self, blocks: Iterator[str]) -> Batches:
        text = next(blocks)
        for following in chain(blocks, [""]):
            items, text = self._take_quickly(text, is_last=not following) or self._take(text)
            yield list(range(self._count + 1, self._count + len(items) + 1)), items
            self._count += len(items)
            if text.strip() and (self._closed or not following):
                raise self._invalid()
            if len(text) > self._limits.max_record_length:
                raise self._invalid(f", or has more than {self._limits.max_record_length:,} characters")
            text += following
        if self._in_array and not self._closed:
            raise self._invalid(", or the array is not closed")

    def _take_quickly(self, text: str, is_last: bool) -> tuple[list[Any], str] | None:
        """Cut after an object. If that parses as an array, the cut did not fall inside an item."""
        end = len(text) if is_last else text.rfind("},")
        if not self._in_array or self._closed or end < 0 or not _suits_orjson(text):
            return None
        try:
            items = orjson.loads(f"[{text}" if is_last else f"[{text[: end + 1]}]")
        except orjson.JSONDecodeError:
            return None
        self._closed = is_last
        return items, text[end + 2 :]

    def _take(self, text: str) -> tuple[list[Any], str]:
        items: list[Any] = []
        start = _skip_space(text, 0)
        if self._in_array and not self._closed and text.startswith("]", start):
            self._closed, start = True, start + 1
        while not self._closed:
            try:
                item, end = _EXACT.raw_decode(text, start)
            except (ValueError, RecursionError):
                break
            after = _SEPARATOR.match(text, end)
            if after is None or (self._in_array and not after[1]):
                break
            items.append(item)
            self._closed, start = after[1] == "]", after.end()
        return items, text[start:]

    def _invalid(self, alternative: str = "") -> InvalidError:
        return InvalidError(
            "bad_json",
            f"Record {self._count + 1} is not valid JSON{alternative}. "
            "Send an array of flat objects, or one object a line.",
        )


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _suits_orjson(text: str) -> bool:
    """orjson rounds an integer past 64 bits, and lets NUL through."""
    return not ("\\" in text and "\\u0000" in text) and b"0" * 19 not in text.encode().translate(_ZEROED)


def _storable_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {storable(name): _storable_value(value) for name, value in pairs}


def _storable_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_storable_value, value))
    return storable(value) if isinstance(value, str) else value


# A number that a float or 64 bits cannot hold stays the text that was sent, and so fails only its own cell.
_EXACT = json.JSONDecoder(
    object_pairs_hook=_storable_object,
    parse_constant=str,
    parse_float=lambda text: float(text) if math.isfinite(float(text)) else text,
    parse_int=lambda text: int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**64 else text,
)
