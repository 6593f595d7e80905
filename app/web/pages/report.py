"""A version's report, which prints as a sign-off document, and its tree as a picture."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from fastapi import Response

from app.core.decision.policy import Policy
from app.core.id3 import TreeNode
from app.schemas.training import Version
from app.services.datasets import catalogue
from app.services.models import aliases, inspection, registry
from app.store.database import Database
from app.web.context import Shared
from app.web.pages import charts, tree_picture
from app.web.pages.addresses import MODEL
from app.web.pages.rendering import HEADERS, View, Viewing, render, respond
from app.web.routers.versions import VERSION
from app.web.routing import ModelName, Number, router_for

analyst, api = router_for("analyst", "Pages"), router_for("analyst", "Models")
ROUTERS = (analyst,)

_REPORT = f"{MODEL}/versions/{{version}}"
_SVG = "image/svg+xml"
_MAX_RULES = 200
_SPLITS_WITH_GAINS = 7


@analyst.get(_REPORT)
async def show_report(name: ModelName, version: Number, view: Viewing, shared: Shared) -> Response:
    return respond(await shared.offload(_report_html, view, shared.database, name, version))


@analyst.get(f"{_REPORT}/tree.svg")  # the API does not take the pages' cookie
@api.get(
    f"{VERSION}/tree.svg",
    summary="Get the tree as a picture",
    response_class=Response,
    responses={200: {"content": {_SVG: {"schema": {"type": "string"}}}}},
)
async def get_tree_picture(name: ModelName, version: Number, shared: Shared) -> Response:
    """Of a very large tree, the nodes that hold the most records."""
    picture = await shared.offload(_tree_svg, shared.database, name, version)
    return Response(picture, headers=HEADERS, media_type=_SVG)


def _tree_svg(database: Database, name: str, number: int) -> str:
    tree, profile = inspection.load_tree(database, name, number)
    version = registry.get_version(database, name, number)
    picture = tree_picture.draw(tree.describe(profile.classes), _suggested_policy(version))
    return render("tree.svg", picture=picture, rows=picture.rows, title=f"Version {number} of {name}")


def _report_html(view: View, database: Database, name: str, number: int) -> str:
    version = registry.get_version(database, name, number)
    if version.status != "ready":
        return view.html("unfinished.html", name=name, version=version)
    return view.html(
        "report.html",
        name=name,
        version=version,
        report=registry.get_report(database, name, number),
        dataset=catalogue.get_dataset(database, version.dataset),
        live=[state for state in aliases.list_aliases(database, name).items if state.version == number],
        policy=_suggested_policy(version),
        tree=_tree_parts(database, version) if version.algorithm == "id3" else None,
        charts=charts,
    )


def _suggested_policy(version: Version) -> Policy | None:
    cutoffs = version.suggested_policy
    return Policy(cutoffs.approve_below, cutoffs.decline_above) if cutoffs else None


def _tree_parts(database: Database, version: Version) -> dict[str, Any]:
    tree, profile = inspection.load_tree(database, version.model, version.version)
    root = tree.describe(profile.classes)
    return {
        "leaves": tree.leaves,
        "picture": tree_picture.draw(root, _suggested_policy(version)),
        "rules": sorted(tree.rules(profile.classes), key=lambda rule: -rule.records)[:_MAX_RULES],
        "splits": list(islice(_splits_from_the_top(root), _SPLITS_WITH_GAINS)),
    }


def _splits_from_the_top(root: TreeNode) -> Iterator[tuple[list[str], TreeNode]]:
    """Each with the conditions that lead to it."""
    waiting: deque[tuple[list[str], TreeNode]] = deque([([], root)])
    while waiting:
        conditions, node = waiting.popleft()
        if node.branches:
            yield conditions, node
            waiting.extend(([*conditions, branch.condition.text], branch.node) for branch in node.branches)
