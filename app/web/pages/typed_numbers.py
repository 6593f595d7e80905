"""Numbers as people type them, with either decimal mark. Each reader raises BadValueError in doubt."""

from dataclasses import replace
from decimal import Decimal

from app.core.serving.inputs import InputField
from app.core.table import Value
from app.core.values import BadValueError, ColumnFormat, as_text, cell_reader
from app.core.values.numbers import parse_number, read_number


def written(number: float) -> str:
    """A spelling that has one reading. That of 1.375 is 1.3750, as the point could group thousands."""
    text = as_text(number)
    return f"{text}0" if _is_ambiguous(text) else text


def written_percent(share: float) -> str:
    return format((Decimal(repr(share)) * 100).normalize(), "f")


def read(text: str) -> float:
    if _is_ambiguous(text):
        raise _in_doubt(text)
    return read_number(text, ColumnFormat("number"))


def read_percent(text: str) -> float:
    """As a share. No percentage here reaches a thousand, so either mark is a decimal one."""
    percent = read_number(text.replace(",", "."), ColumnFormat("number", "%"))
    if not 0 <= percent <= 100:
        raise BadValueError("must be from 0 to 100")
    return float(Decimal(repr(percent)) / 100)


def read_field(text: str, field: InputField) -> Value:
    """One such as 1,250 is read as in the training data, unless the other reading is as plausible."""
    if _is_ambiguous(text):
        other = replace(field.format, decimal="." if field.format.decimal == "," else ",")
        if not (field.seen and field.format.decimal) or field.seen.covers(read_number(text, other)):
            raise _in_doubt(text)
    return cell_reader(field.format)(text)


def _is_ambiguous(text: str) -> bool:
    number = parse_number(text)
    return number is not None and number.is_ambiguous


def _in_doubt(text: str) -> BadValueError:
    readings = [read_number(text, ColumnFormat("number", decimal=mark)) for mark in ".,"]
    small, large = sorted(readings, key=abs)
    return BadValueError(f"can be read in two ways. Write {written(large)} or {written(small)}")
