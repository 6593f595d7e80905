"""What a column's cells show about how its numbers or dates are written."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from app.core.values import name_key
from app.core.values.columns import shapes
from app.core.values.dates import parse_date
from app.core.values.formats import EXPORTED_MISSING, USUAL_MISSING
from app.core.values.numbers import WrittenNumber, parse_number


@dataclass
class FormatClues:
    """What the cells of a column of numbers or dates show about its format.

    `shown` has the decimal marks, or the values of `day_first`, that some cell cannot be read without.
    `strays` has the cells that are neither values nor blanks.
    """

    shown: set[Any] = field(default_factory=set)
    is_ambiguous: bool = False
    # The reading that the spelling makes usual, if no cell shows one.
    customary: Any = None
    units: set[str | None] = field(default_factory=set)
    exported_missing: set[str] = field(default_factory=set)
    strays: set[str] = field(default_factory=set)

    def add(self, other: "FormatClues") -> None:
        """Takes in the clues of more cells, but for strays and units, which a batch judges row by row."""
        self.shown |= other.shown
        self.is_ambiguous |= other.is_ambiguous
        self.exported_missing |= other.exported_missing

    @property
    def only_reading(self) -> Any:
        return next(iter(self.shown)) if len(self.shown) == 1 else None


def number_clues(texts: Collection[str]) -> FormatClues:
    clues = FormatClues()
    all_shapes = shapes(texts)
    numbers = {shape: parse_number(shape) for shape in set(all_shapes)}
    for number in filter(None, numbers.values()):
        _add_number(clues, number)
    if None in numbers.values():
        _add_others(
            clues, (text for text, shape in zip(texts, all_shapes, strict=True) if not numbers[shape])
        )
    return clues


def date_clues(texts: Collection[str]) -> FormatClues:
    clues = FormatClues()
    others = []
    for text in texts:
        readings = parse_date(text)
        if not readings:
            others.append(text)
        elif len(readings) == 1:
            clues.shown.update(readings)
        elif readings[True] != readings[False]:
            clues.is_ambiguous = True
            clues.customary = True if "." in text[:6] else None
    _add_others(clues, others)
    return clues


FIND_CLUES: dict[str, Callable[[Collection[str]], FormatClues]] = {
    "number": number_clues,
    "date": date_clues,
}


def _add_number(clues: FormatClues, number: WrittenNumber) -> None:
    clues.units.add(number.unit)
    if len(number.readings) == 1:
        clues.shown.update(number.readings)
    elif number.is_ambiguous:
        clues.is_ambiguous = True
        if number.unit not in (None, "%") and "." not in number.readings["."]:
            clues.customary = "."  # $2,000 is no amount with three decimals


def _add_others(clues: FormatClues, texts: Iterable[str]) -> None:
    for text in texts:
        key = name_key(text)
        if key in EXPORTED_MISSING:
            clues.exported_missing.add(key)
        elif key and key not in USUAL_MISSING:
            clues.strays.add(text)
