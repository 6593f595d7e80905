"""A version's report, which prints as a sign-off document, and its tree as a picture."""

from dataclasses import asdict
from typing import Annotated, Any, cast

from fastapi import Query, Response

from app.core.algorithms import ALGORITHMS
from app.core.decision.policy import Policy
from app.core.learner import DEFAULT_SCALE
from app.core.scorecard import PointsTable, Scorecard
from app.schemas.inspection import ScaleChoice
from app.schemas.training import Version
from app.services.models import aliases, artifacts, inspection, registry
from app.services.models.worked_example import worked_example
from app.store.database import Database
from app.web.context import Shared
from app.web.pages import charts, tree_picture, tree_rules
from app.web.pages.addresses import MODEL
from app.web.pages.rendering import HEADERS, View, Viewing, render, respond
from app.web.routers.versions import VERSION
from app.web.routing import ModelName, Number, RoleRouter

analyst, api = RoleRouter("analyst", "Pages"), RoleRouter("analyst", "Models")
ROUTERS = (analyst,)

_REPORT = f"{MODEL}/versions/{{version}}"
_SVG = "image/svg+xml"


@analyst.get(_REPORT)
async def show_report(
    name: ModelName, version: Number, scale: Annotated[ScaleChoice, Query()], view: Viewing, shared: Shared
) -> Response:
    return respond(await shared.offload(_report_html, view, shared.database, name, version, scale))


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


def _report_html(view: View, database: Database, name: str, number: int, scale: ScaleChoice) -> str:
    """It is made from what training stored, so it never changes. Only the screen adds what is live now."""
    version = registry.get_version(database, name, number)
    if version.status != "ready":
        return view.html("unfinished.html", name=name, version=version)
    return view.html(
        "report.html",
        name=name,
        version=version,
        report=registry.get_report(database, name, number),
        description=ALGORITHMS[version.algorithm].description,
        live=[state for state in aliases.list_aliases(database, name).items if state.version == number],
        policy=_suggested_policy(version),
        tree=_tree_parts(database, version) if version.algorithm == "id3" else None,
        points=_points(database, version, scale) if version.algorithm == "scorecard" else None,
        standard_scale=asdict(DEFAULT_SCALE),
        worked=worked_example(database, name, number),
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
        "listing": tree_rules.listing(tree, root, profile.classes),
    }


def _points(database: Database, version: Version, scale: ScaleChoice) -> PointsTable:
    if scale.alias:
        return inspection.points(database, version.model, version.version, scale.alias)
    with database.read() as connection:
        stored = registry.find_ready(connection, version.model, version.version)
    return cast(Scorecard, artifacts.load(database, stored.id).learner).points_table(DEFAULT_SCALE)
