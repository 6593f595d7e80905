"""A version in words, for a terminal."""

import json
import re
import textwrap
from collections.abc import Iterator

from app.core.id3 import Branch, TreeNode
from app.schemas.training import Version, VersionReport
from app.services.datasets import catalogue
from app.services.models import inspection, registry
from app.store.database import Database

_MAX_TREE_LINES, _MAX_NAMES = 60, 12
_WIDTH, _INDENT = 110, 12
# A file's text must not be able to drive the terminal.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def summary(database: Database, version: Version) -> str:
    report = registry.get_report(database, version.model, version.version)
    lines = [
        f"Trained version {version.version} of {version.model} ({version.algorithm}, {version.preset}).",
        "",
    ]
    for label, text in _facts(database, version, report):
        lines += textwrap.wrap(f"{label:{_INDENT}}{text}", _WIDTH, subsequent_indent=" " * _INDENT)
    if version.algorithm == "id3":
        tree, profile = inspection.load_tree(database, version.model, version.version)
        lines += ["", *_tree_lines(tree.describe(profile.classes), version)]
    lines += ["", _champion(database, version)]
    return "\n".join(_CONTROL.sub(" ", line) for line in lines)


def _facts(database: Database, version: Version, report: VersionReport) -> Iterator[tuple[str, str]]:
    dataset = catalogue.get_dataset(database, version.dataset)
    classes = ", ".join(f"{count:,} {label}" for label, count in report.class_counts.items())
    yield "Data", f"{version.rows:,} records of dataset {dataset.name}: {classes}"
    if dataset.skipped:
        yield "Set aside", _some([f"line {each.line} ({each.reason})" for each in dataset.skipped])
    if version.rows_left_out:
        yield "Not used", _some([f"{count:,} {label}" for label, count in version.rows_left_out.items()])
    yield "Features", _some([each.feature for each in report.importance])
    if version.excluded:
        yield "Left out", _some([f"{each.column} ({each.reason})" for each in version.excluded])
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
    if (cutoffs := version.suggested_policy) and (policy := report.policy):
        yield (
            "Policy",
            f"approve below {cutoffs.approve_below:.4g}, decline above {cutoffs.decline_above:.4g}",
        )
        yield (
            "",
            f"Approves {policy.approve_share:.0%}, refers {policy.refer_share:.0%}, "
            f"declines {policy.decline_share:.0%}. {policy.assumption}",
        )
    for detail in (*(each.detail for each in dataset.warnings), *(each.detail for each in version.warnings)):
        yield "Warning", detail


def _some(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more} more" if more > 0 else "")


def _tree_lines(root: TreeNode, version: Version) -> list[str]:
    """The top levels, as many as fit."""
    depth, level, shown = 0, root.branches, 0
    while level and (not depth or shown + len(level) <= _MAX_TREE_LINES):
        depth, shown = depth + 1, shown + len(level)
        level = [below for branch in level for below in branch.node.branches]
    lines = [f"All: {_outcome(root, version)}", *_branch_lines(root.branches, version, "", depth)]
    return [*lines, "The report page has the deeper levels."] if level else lines


def _branch_lines(branches: list[Branch], version: Version, prefix: str, depth: int) -> Iterator[str]:
    for branch in branches[:_MAX_TREE_LINES]:
        fork, stem = ("└─ ", "   ") if branch is branches[-1] else ("├─ ", "│  ")
        cut = " …" if depth == 1 and branch.node.branches else ""
        yield f"{prefix}{fork}{branch.condition.text}: {_outcome(branch.node, version)}{cut}"
        if depth > 1:
            yield from _branch_lines(branch.node.branches, version, prefix + stem, depth - 1)


def _outcome(node: TreeNode, version: Version) -> str:
    if version.bad_labels:
        return f"{node.probabilities[version.classes[-1]]:.1%} bad of {node.records:,}"
    return f"{node.label or 'tie'} ({max(node.counts.values()):,} of {node.records:,})"


def _champion(database: Database, version: Version) -> str:
    champion = registry.get_model(database, version.model).aliases.get(registry.CHAMPION)
    if champion == version.version:
        return f"Version {champion} is champion."
    state = f"Version {champion} is still champion" if champion else "No version is champion"
    return (
        f"{state}. Try this one with `loanleaf score --version {version.version}`, or train with --promote."
    )
