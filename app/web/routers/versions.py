"""Training, and looking at what was trained."""

import asyncio
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response

from app.core.id3 import TreeNode
from app.core.scorecard import PointsTable
from app.schemas.common import Page, Text
from app.schemas.inspection import Distances, ExportOptions, Rules, ScaleChoice
from app.schemas.registry import ModelSummary
from app.schemas.training import TrainingRequest, Version, VersionReport
from app.services import idempotency
from app.services.erasure import erasing
from app.services.models import inspection, registry, training
from app.web.bodies import ReadyJson
from app.web.context import Db, Shared, Who
from app.web.routing import ModelName, Number, Paging, RoleRouter, name_like, number_like
from app.web.waiting import Wait, conclude, unfinished, wait_for

analyst, admin = RoleRouter("analyst", "Models"), RoleRouter("admin", "Models")
ROUTERS = (analyst, admin)

VERSION = "/v1/models/{name}/versions/{version}"
_EXPORT_TYPES = {"pmml": "application/xml", "sql": "text/plain"}
_TEXT: dict[str, Any] = {"schema": {"type": "string"}}


@analyst.post(
    "/v1/models/{name}/versions", summary="Train a version", status_code=201, responses=unfinished(Version)
)
async def train_version(
    name: ModelName,
    body: TrainingRequest,
    query: Annotated[Wait, Query()],
    request: Request,
    response: Response,
    shared: Shared,
    caller: Who,
    idempotency_key: Annotated[
        str | None, Header(min_length=1, max_length=idempotency.MAX_KEY_LENGTH)
    ] = None,
) -> Version:
    """On the dataset's present records. A first version becomes champion if an admin trains it."""
    database = shared.database
    job_id, number = await asyncio.to_thread(
        training.start_training, database, name, body, caller, idempotency_key
    )
    conclude(request, response, await wait_for(shared, job_id, query), f"/v1/models/{name}/versions/{number}")
    return await asyncio.to_thread(registry.get_version, database, name, number)


@analyst.get("/v1/models", summary="List models")
def list_models(paging: Paging, database: Db) -> Page[ModelSummary]:
    return registry.list_models(database, paging)


@analyst.get("/v1/models/{name}", summary="Get a model")
def get_model(name: ModelName, database: Db) -> ModelSummary:
    return registry.get_model(database, name)


@analyst.get("/v1/models/{name}/versions", summary="List a model's versions")
def list_versions(name: ModelName, paging: Paging, database: Db) -> Page[Version]:
    return registry.list_versions(database, name, paging)


@analyst.get(VERSION, summary="Get a version")
def get_version(name: ModelName, version: Number, database: Db) -> Version:
    return registry.get_version(database, name, version)


@analyst.get(f"{VERSION}/report", summary="Get the validation report")
def get_report(name: ModelName, version: Number, database: Db) -> VersionReport:
    return registry.get_report(database, name, version)


@analyst.get(f"{VERSION}/tree", summary="Get the tree", response_model=TreeNode)
async def get_tree(name: ModelName, version: Number, shared: Shared) -> Response:
    return ReadyJson(await shared.offload(inspection.tree_json, shared.database, name, version))


@analyst.get(f"{VERSION}/rules", summary="Get the tree as rules", response_model=Rules)
async def get_rules(name: ModelName, version: Number, shared: Shared, label: Text | None = None) -> Response:
    """One rule for each leaf, or for each leaf with that label."""
    rules = await shared.offload(inspection.rules_json, shared.database, name, version, label)
    return ReadyJson(rules)


@analyst.get(f"{VERSION}/points", summary="Get the scorecard's points table")
async def get_points(
    name: ModelName,
    version: Annotated[int, number_like(4)],
    choice: Annotated[ScaleChoice, Query()],
    shared: Shared,
) -> PointsTable:
    """Each band's points, beside the good and bad training records that it holds."""
    return await shared.offload(inspection.points, shared.database, name, version, choice.alias)


@analyst.get(
    f"{VERSION}/distances", summary="Get the distances between training records", response_model=Distances
)
async def get_distances(
    name: Annotated[str, name_like("five-applicants")], version: Number, shared: Shared
) -> Response:
    """For a k-NN version of at most 1,000 records."""
    return ReadyJson(await shared.offload(inspection.distances_json, shared.database, name, version))


@analyst.get(
    f"{VERSION}/export",
    summary="Export a tree or scorecard as PMML or SQL",
    response_class=Response,
    responses={200: {"content": dict.fromkeys(_EXPORT_TYPES.values(), _TEXT)}},
)
async def export_tree(
    name: ModelName, version: Number, options: Annotated[ExportOptions, Query()], shared: Shared
) -> Response:
    """It computes the derived fields, and so runs on the raw columns."""
    content = await shared.offload(inspection.export_model, shared.database, name, version, options)
    download = {"Content-Disposition": f'attachment; filename="{name}-{version}.{options.format}"'}
    return Response(content, headers=download, media_type=_EXPORT_TYPES[options.format])


@admin.delete(VERSION, summary="Delete a version", status_code=204)
async def delete_version(name: ModelName, version: Annotated[int, number_like(3)], shared: Shared) -> None:
    """Refused while it is live, and once it has logged predictions."""
    await shared.offload.to_the_end(
        erasing.delete_thoroughly, shared.database, registry.delete_version, name, version
    )


@admin.delete("/v1/models/{name}", summary="Delete a model", status_code=204)
async def delete_model(name: Annotated[str, name_like("play-tennis")], shared: Shared) -> None:
    """With all its versions and aliases. Refused once it has logged predictions."""
    await shared.offload.to_the_end(erasing.delete_thoroughly, shared.database, registry.delete_model, name)
