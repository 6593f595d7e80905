"""Lays a tree out with a row for each node, so that it grows down the page and never off its side."""

import heapq
import re
from itertools import count
from math import sqrt
from typing import NamedTuple
from unicodedata import east_asian_width

from app.core.decision.policy import Policy
from app.core.id3 import TreeNode
from app.core.learner import BAD
from app.web.pages.formats import visible

MAX_NODES, _MAX_LEVELS = 401, 24

_MARGIN, _INDENT, _TEXT_END, _WORD_WIDTH = 12, 16, 570, 104
_LINE_HEIGHT, _PADDING, _MAX_LINES = 15, 6, 25
_DECISION_COLOURS = {"approve": "#1b7a56", "refer": "#a86a00", "decline": "#b5382e"}
_CLASS_COLOURS = ("#2563a8", "#a86a00", "#1b7a56", "#8a4fa3", "#b5382e", "#0f7f8c", "#7a5c3a")
_NEUTRAL = "#8896a3"


class NodeFigures(NamedTuple):
    """What is drawn of a node beside its condition."""

    counts: dict[str, int]
    # The class that is counted and estimated: bad for a credit model, otherwise the most probable.
    label: str | None
    probability: float
    # The lines of its decision or class. A node that sends everyone on has none.
    word: list[str]
    colour: str
    radius: float


class Row(NamedTuple):
    """Holds all that is drawn within its height, so that a page can break after any row."""

    x: int
    height: int
    lines: list[str]
    # Where the lines to later rows pass through, and where this row's own line comes down.
    passing: tuple[int, ...]
    parent_x: int | None
    has_children: bool
    # It is for applicants who fit no branch, and so has its parent's figures.
    is_stop: bool
    # None for a row that stands for the branches left out.
    figures: NodeFigures | None


class Picture(NamedTuple):
    rows: list[Row]
    is_credit: bool
    is_whole: bool


class _Entry(NamedTuple):
    text: str
    node: TreeNode | None
    is_stop: bool = False


def draw(root: TreeNode, policy: Policy | None) -> Picture:
    shown = _largest(root)
    rows: list[Row] = []
    stack: list[tuple[_Entry, int, tuple[int, ...]]] = [(_Entry("All records", root), _MARGIN, ())]
    while stack:
        (text, node, is_stop), x, passing = stack.pop()
        children = _children(node, shown) if node and not is_stop else []
        lines = _wrapped(text, _TEXT_END - x)
        figures = _figures(node, root, policy, is_end=not children) if node else None
        height = _PADDING + _LINE_HEIGHT * max(len(lines), len(figures.word) if figures else 0)
        parent_x = x - _INDENT if rows else None
        rows.append(Row(x, height, lines, passing, parent_x, bool(children), is_stop, figures))
        for from_last, child in enumerate(reversed(children)):
            stack.append((child, x + _INDENT, (*passing, x) if from_last else passing))
    return Picture(rows, policy is not None, all(row.figures for row in rows))


def _largest(root: TreeNode) -> set[int]:
    """The identities of the nodes to draw. Siblings come together, or small risky leaves would vanish."""
    shown = {id(root)}
    order = count()
    frontier = [(0, next(order), 1, root)]
    while frontier and len(shown) < MAX_NODES:
        _, _, level, node = heapq.heappop(frontier)
        children = [branch.node for branch in node.branches] if level < _MAX_LEVELS else []
        for child in heapq.nlargest(MAX_NODES - len(shown), children, key=lambda child: child.records):
            shown.add(id(child))
            heapq.heappush(frontier, (-child.records, next(order), level + 1, child))
    return shown


def _children(node: TreeNode, shown: set[int]) -> list[_Entry]:
    children = [_Entry(each.condition.text, each.node) for each in node.branches if id(each.node) in shown]
    if left_out := len(node.branches) - len(children):
        children.append(_Entry(f"{left_out:,} {'branch' if left_out == 1 else 'branches'} not drawn", None))
    if node.stop:
        children.append(_Entry("Anyone else stops here", node, is_stop=True))
    return children


def _figures(node: TreeNode, root: TreeNode, policy: Policy | None, is_end: bool) -> NodeFigures:
    classes, probabilities = list(node.probabilities), list(node.probabilities.values())
    probability = probabilities[BAD] if policy else max(probabilities)
    if not is_end:
        word, colour = "", _NEUTRAL
    elif policy:
        decision = policy.decide(probability)
        word, colour = decision.capitalize(), _DECISION_COLOURS[decision]
    elif node.label is None:
        word, colour = "(tie)", _NEUTRAL
    else:
        word, colour = node.label, _CLASS_COLOURS[classes.index(node.label) % len(_CLASS_COLOURS)]
    radius = round(3 + 5 * sqrt(node.records / root.records), 1)
    label = classes[BAD] if policy else node.label
    return NodeFigures(node.counts, label, probability, _wrapped(word, _WORD_WIDTH), colour, radius)


def _wrapped(text: str, width: float) -> list[str]:
    """SVG does not wrap text. Lines break after a space or an underscore, or else where they are full."""
    lines = [""]
    for word in re.findall(r"[^ _]*[ _]|[^ _]+", visible(text)):
        for piece in [word] if _width(word) <= width else word:
            if _width(lines[-1] + piece.rstrip()) > width:
                if len(lines) == _MAX_LINES:
                    return [*lines[:-1], f"{lines[-1][:-2]}…"]
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]


def _width(text: str) -> float:
    """In pixels, and rather too much than too little, since the reader's font is not known."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "MWmw%@ЖШЩЮжшщю" or east_asian_width(letter) in "WF":
        return 13
    return 4 if letter in " ,.:'ijlft()" else 9.6 if letter.isupper() else 7.6
