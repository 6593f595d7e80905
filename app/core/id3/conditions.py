"""A branch of a split, or several on one feature, as conditions that people read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from app.core.id3.tree import STOP, Split
from app.core.table import Value

Operator = Literal["=", "in", "not in", "<=", ">", "is blank", "is not blank"]


@dataclass(frozen=True)
class Condition:
    feature: str
    op: Operator
    value: float | str | list[float | str] | None
    # Whether a blank goes this way.
    blank: bool
    # With a threshold: the special codes that go this way, and those that do not, whatever their size.
    codes: list[float]
    other_codes: list[float]
    text: str


def condition_of(name: str, split: Split, branch: int, own: list[float | str]) -> Condition:
    """What leads down a branch. `own` are the values that the split lists for it."""
    blank = split.branch(None) == branch
    others: list[float | str] = []
    if split.takes_unlisted(branch):
        others = [value for value, to in split.routes.items() if to != branch and value is not None]
    extras = ["blank"] * blank
    codes: list[float] = []
    other_codes: list[float] = []
    op: Operator
    value: float | str | list[float | str] | None
    if split.threshold is not None:
        op, value = ">" if branch else "<=", split.threshold
        codes, other_codes = list(map(float, own)), list(map(float, others))
        extras += [f"code {_shown(code)}" for code in codes]
    elif split.otherwise == branch:
        op, value = ("not in", others) if others or blank else ("is not blank", None)
    elif own:
        op, value = ("=", own[0]) if len(own) == 1 else ("in", own)
    else:
        op, value, extras = "is blank", None, []
    text = f"{name} {op}" if value is None else f"{name} {op} {_shown(value)}"
    if other_codes:
        text += f" except {_shown(others)}"
    if extras:
        text = f"({' or '.join([text, *extras])})"
    return Condition(name, op, value, blank, codes, other_codes, text)


def combined(name: str, turns: Sequence[tuple[Split, int]]) -> list[Condition]:
    """The fewest conditions that say what these branches of splits on one feature say together.

    That is one, or for a number a lower and an upper limit. It is none if no value takes them all.
    """
    feature = turns[0][0].feature
    listed = dict.fromkeys([None, *(value for split, _ in turns for value in split.routes)])
    passing = [value for value in listed if all(split.branch(value) == branch for split, branch in turns)]
    own = [value for value in passing if value is not None]
    if not all(split.takes_unlisted(branch) for split, branch in turns):
        return [condition_of(name, Split(feature, dict.fromkeys(passing, 0)), 0, own)] if passing else []

    def routes(branch: int) -> dict[Value, int]:
        return dict.fromkeys(listed, STOP) | dict.fromkeys(passing, branch)

    # A later threshold on the same side is always the tighter one.
    limits = {branch: split.threshold for split, branch in turns if split.threshold is not None}
    return [
        condition_of(name, Split(feature, routes(side), limits[side]), side, own)
        for side in sorted(limits, reverse=True)
    ] or [condition_of(name, Split(feature, routes(0), otherwise=0), 0, own)]


def _shown(value: float | str | list[float | str]) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(_shown, value)) + "}"
    return value if isinstance(value, str) else repr(value).removesuffix(".0")
