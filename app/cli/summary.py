"""A version in words, for a terminal."""

import json
import re
import textwrap
from collections.abc import Iterator

from app.cli.common import for_this_command
from app.core.id3 import TreeNode
from app.core.learner import BAD
from app.core.scorecard.points_table import as_lines
from app.core.values import as_text
from app.schemas.training import Version, VersionReport
from app.services.datasets import catalogue
from app.services.models import inspection, registry
from app.services.models.alias_changes import CHAMPION
from app.store.database import Database

_MAX_TREE_LINES, _MAX_NAMES = 60, 12
_WIDTH, _INDENT = 110, 12
_DIRECTIONS = {
    "increasing": "Risk rises with",
    "decreasing": "Risk falls with",
    "free": "Free to turn",
    "no_effect": "Only a blank or a code counts in",
}
# A file's text must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def summary(database: Database, version: Version) -> str:
    report = registry.get_report(database, version.model, version.version)
    lines = [
        f"Trained version {version.version} of {version.model} ({version.algorithm}, {version.preset}).",
        "",
    ]
    for label, text in _facts(database, version, report):
        lines += textwrap.wrap(
            f"{label:{_INDENT}}{text}", _WIDTH, subsequent_indent=" " * _INDENT, break_on_hyphens=False
        )
    if version.algorithm == "id3":
        tree, profile = inspection.load_tree(database, version.model, version.version)
        lines += ["", *_tree_lines(tree.describe(profile.classes), version)]
    elif version.algorithm == "scorecard":
        lines += ["", *as_lines(inspection.points(database, version.model, version.version))]
    lines += ["", _champion(database, version)]
    return "\n".join(_CONTROL.sub(" ", line) for line in lines)


def _facts(database: Database, version: Version, report: VersionReport) -> Iterator[tuple[str, str]]:
    dataset = catalogue.get_dataset(database, version.dataset)
    classes = ", ".join(
        f"{count:,} {_class_name(label, version)}" for label, count in report.class_counts.items()
    )
    yield "Data", f"{version.rows:,} records of dataset {dataset.name}: {classes}"
    if dataset.skipped:
        yield "Set aside", _some([f"line {each.line} ({each.reason})" for each in dataset.skipped])
    if version.rows_left_out:
        yield (
            "Not used",
            _some(
                [f"{count:,} with {version.target} {label}" for label, count in version.rows_left_out.items()]
            ),
        )
    yield from _column_facts(version, report)
    yield (
        "Settings",
        ", ".join(
            f"{name}={value if isinstance(value, str) else json.dumps(value)}"
            for name, value in version.params.items()
        )
        or "none",
    )
    if checked := version.validation:
        interval = (
            checked.auc_interval and f" ({checked.auc_interval.low:.3f} to {checked.auc_interval.high:.3f})"
        )
        credit = {"Gini": checked.gini, "KS": checked.ks, "Brier": checked.brier}
        figures = [f"AUC {checked.auc:.3f}{interval or ''}"] if checked.auc is not None else []
        figures += [
            f"{name} {value:.3f}"
            for name, value in {**credit, "accuracy": checked.accuracy}.items()
            if value is not None
        ]
        yield "Validation", f"{', '.join(figures)}, on {checked.records:,} held-out records"
        if version.customer_column:
            yield "", f"Loans with the same {version.customer_column} were held out together."
    if (cutoffs := version.suggested_policy) and (policy := report.policy):
        whom = "the held-out loans" if version.validation else "these records"
        yield (
            "Policy",
            f"approve below {cutoffs.approve_below:.4g}, decline above {cutoffs.decline_above:.4g}",
        )
        yield (
            "",
            f"Approves {policy.approve_share:.0%}, refers {policy.refer_share:.0%}, "
            f"declines {policy.decline_share:.0%} of {whom}. {policy.assumption}",
        )
    for detail in (*(each.detail for each in dataset.warnings), *(each.detail for each in version.warnings)):
        yield "Warning", for_this_command(detail)


def _class_name(label: str, version: Version) -> str:
    """In a credit model, `good` or `bad`, with the file's own word if it has another."""
    if not version.bad_labels:
        return f"with {version.target} {label}" if label[:1].isdigit() else label
    side = "bad" if label == version.classes[BAD] else "good"
    return side if label.lower() == side else f"{side} ({version.target} {label})"


def _column_facts(version: Version, report: VersionReport) -> Iterator[tuple[str, str]]:
    """Every feature in use is named, as no list of what must not be one is complete."""
    used = [each.feature for each in report.importance if each.importance]
    yield "Features", ", ".join(used) or "none has any effect"
    if unused := [each.feature for each in report.importance if not each.importance]:
        yield "No effect", ", ".join(unused)
    for name, text in version.derived.items():
        yield "Derived", f"{name} = {text}"
    label = "Directions"
    for direction, words in _DIRECTIONS.items():
        if names := [name for name in used if version.directions.get(name) == direction]:
            yield label, f"{words}: {', '.join(names)}"
            label = ""
    if version.special_codes:
        codes = (f"{name} ({', '.join(map(as_text, each))})" for name, each in version.special_codes.items())
        yield "Codes", ", ".join(codes)
    if version.excluded:
        yield "Left out", _some([f"{each.column} ({each.reason})" for each in version.excluded])


def _some(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more} more" if more > 0 else "")


def _tree_lines(root: TreeNode, version: Version) -> list[str]:
    """The top levels, as many as fit."""
    depth, level, shown = 0, root.branches, 0
    while level and (not depth or shown + len(level) <= _MAX_TREE_LINES):
        depth, shown = depth + 1, shown + len(level)
        level = [below for branch in level for below in branch.node.branches]
    lines = [f"All: {_outcome(root, version)}", *_branch_lines(root, version, "", depth)]
    return [*lines, "The report page has the deeper levels."] if level else lines


def _branch_lines(node: TreeNode, version: Version, prefix: str, depth: int) -> Iterator[str]:
    for branch in node.branches[:_MAX_TREE_LINES]:
        fork, stem = ("└─ ", "   ") if branch is node.branches[-1] and not node.stop else ("├─ ", "│  ")
        cut = " …" if depth == 1 and branch.node.branches else ""
        yield f"{prefix}{fork}{branch.condition.text}: {_outcome(branch.node, version)}{cut}"
        if depth > 1:
            yield from _branch_lines(branch.node, version, prefix + stem, depth - 1)
    if node.stop and node.branches:
        yield f"{prefix}└─ {node.stop.text}: as for the whole group"


def _outcome(node: TreeNode, version: Version) -> str:
    if version.bad_labels:
        bad = version.classes[BAD]
        return (
            f"risk {node.probabilities[bad]:.1%} ({node.counts.get(bad, 0):,} of {node.records:,} went bad)"
        )
    return f"{node.label or 'tie'} ({max(node.counts.values()):,} of {node.records:,})"


def _champion(database: Database, version: Version) -> str:
    champion = registry.get_model(database, version.model).aliases.get(CHAMPION)
    if champion == version.version:
        return f"Version {champion} is champion."
    state = f"Version {champion} is still champion" if champion else "No version is champion"
    return (
        f"{state}. Try this one with `loanleaf score --version {version.version}`, or train with --promote."
    )
