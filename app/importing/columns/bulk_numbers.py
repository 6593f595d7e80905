"""Reading many numbers in a few calls, wherever that gives what `cell_reader` would."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

from app.core.values import ColumnFormat, category_key, cell_reader
from app.core.values.numbers import parse_number
from app.importing.columns.clues import shapes
from app.importing.source import SEPARATOR

_GLANCE = 1000
_ALIKE = bytes.maketrans(b"0123456789-.", b"1" * 12)
_TOO_LONG = b"1" * 30
_DRESSING = " \xa0\u202f'%$€£)"
_UNDRESSED = {".": str.maketrans("(", "-", _DRESSING + ","), ",": str.maketrans("(,", "-.", _DRESSING + ".")}


def plain_numbers(cells: list[Any], format: ColumnFormat) -> list[float | None] | None:
    """The values of cells that are all empty or like -12.5, unless they repeat enough to be looked up."""
    if format.type != "number" or format.unit or _has_missing_codes(format):
        return None
    if 2 * len(set(cells[:_GLANCE])) <= min(len(cells), _GLANCE):
        return None
    try:
        text = SEPARATOR.join(cells)
        outline = text.encode().translate(_ALIKE)
        if outline.translate(None, b"1\0") or _TOO_LONG in outline or ("." in text and format.decimal != "."):
            return None
        return [float(cell) + 0.0 if cell else None for cell in cells]  # adding 0.0 makes 0.0 of -0.0
    except (TypeError, ValueError):
        return None


def undressed_numbers(texts: list[str], format: ColumnFormat) -> Iterable[tuple[str, float]]:
    """Each text and its value, for the shapes that need only be stripped of units and grouping."""
    if format.fractions or _has_missing_codes(format):
        return ()
    read, table = cell_reader(format), _UNDRESSED[format.decimal or "."]

    def agrees(shape: str) -> bool:
        try:
            return "e" not in shape.lower() and float(shape.translate(table)) == read(shape)
        except ValueError:
            return False

    all_shapes = shapes(texts)
    verdicts = {shape: agrees(shape) for shape in set(all_shapes)}
    texts = list(compress(texts, map(verdicts.__getitem__, all_shapes)))
    plain = SEPARATOR.join(texts).translate(table).split(SEPARATOR) if texts else []
    return zip(texts, map((0.0).__add__, map(float, plain)), strict=True)


def _has_missing_codes(format: ColumnFormat) -> bool:
    return any(parse_number(category_key(word)) for word in format.missing)
