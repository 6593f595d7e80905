"""Lays a tree out with a row for each node, so that it grows down the page and never off its side."""

import heapq
import textwrap
from itertools import count
from math import sqrt
from typing import NamedTuple

from app.core.decision.policy import Policy
from app.core.id3 import TreeNode
from app.core.learner import BAD
from app.web.pages.formats import visible

MAX_NODES, _MAX_LEVELS = 401, 24

_MARGIN, _INDENT, _TEXT_END = 12, 20, 620
_LINE_HEIGHT, _PADDING, _LETTER_WIDTH, _MAX_LINES = 15, 6, 7.2, 3
_DECISION_COLOURS = {"approve": "#1b7a56", "refer": "#a86a00", "decline": "#b5382e"}
_CLASS_COLOURS = ("#2563a8", "#a86a00", "#1b7a56", "#8a4fa3", "#b5382e", "#0f7f8c", "#7a5c3a")
_NEUTRAL = "#8896a3"


class Verdict(NamedTuple):
    records: int
    # Of bad for a credit model, otherwise of the most probable class.
    probability: float
    # Only a leaf has one.
    word: str
    colour: str
    radius: float


class Row(NamedTuple):
    """Holds all that is drawn within its height, so that a page can break after any row."""

    x: int
    height: int
    text: str
    lines: list[str]
    # Where the lines to later rows pass through, and where this row's own line comes down.
    passing: tuple[int, ...]
    parent_x: int | None
    has_children: bool
    # None for a row that stands for the branches left out.
    verdict: Verdict | None


class Picture(NamedTuple):
    rows: list[Row]
    is_credit: bool
    is_whole: bool


def draw(root: TreeNode, policy: Policy | None) -> Picture:
    shown = _largest(root)
    rows = []
    stack: list[tuple[str, TreeNode | None, int, tuple[int, ...]]] = [("All records", root, _MARGIN, ())]
    while stack:
        text, node, x, passing = stack.pop()
        children = _children(node, shown) if node else []
        lines = textwrap.wrap(
            visible(text), int((_TEXT_END - x) / _LETTER_WIDTH), max_lines=_MAX_LINES, placeholder=" …"
        )
        height = _PADDING + _LINE_HEIGHT * len(lines)
        parent_x = None if node is root else x - _INDENT
        verdict = _verdict(node, root, policy) if node else None
        rows.append(Row(x, height, text, lines, passing, parent_x, bool(children), verdict))
        for from_last, child in enumerate(reversed(children)):
            stack.append((*child, x + _INDENT, (*passing, x) if from_last else passing))
    return Picture(rows, policy is not None, all(row.verdict for row in rows))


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


def _children(node: TreeNode, shown: set[int]) -> list[tuple[str, TreeNode | None]]:
    children: list[tuple[str, TreeNode | None]] = [
        (branch.condition.text, branch.node) for branch in node.branches if id(branch.node) in shown
    ]
    if left_out := len(node.branches) - len(children):
        children.append((f"{left_out:,} {'branch' if left_out == 1 else 'branches'} not drawn", None))
    return children


def _verdict(node: TreeNode, root: TreeNode, policy: Policy | None) -> Verdict:
    classes, probabilities = list(node.probabilities), list(node.probabilities.values())
    probability = probabilities[BAD] if policy else max(probabilities)
    if node.branches:
        word, colour = "", _NEUTRAL
    elif policy:
        decision = policy.decide(probability)
        word, colour = decision.capitalize(), _DECISION_COLOURS[decision]
    elif node.label is None:
        word, colour = "(tie)", _NEUTRAL
    else:
        word, colour = node.label, _CLASS_COLOURS[classes.index(node.label) % len(_CLASS_COLOURS)]
    radius = round(3 + 5 * sqrt(node.records / root.records), 1)
    return Verdict(node.records, probability, word, colour, radius)
